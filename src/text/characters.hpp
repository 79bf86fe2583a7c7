#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace levin::text {

/// What BERT's tokenizer makes of a character.
enum class CharacterClass : std::uint8_t {
  letter,       ///< Part of a word. Digits, symbols and unassigned code points are among these.
  ignored,      ///< A control, format or private character.
  space,        ///< Ends a word.
  punctuation,  ///< A word of its own.
  chinese,      ///< A word of its own, unless the options say otherwise.
  accent,       ///< A mark that takes no room.
};

CharacterClass classify(char32_t character);

bool is_upper(char32_t character);
bool is_lower(char32_t character);

/// Whether it is a letter of any script, cased or not.
bool is_alphabetic(char32_t character);

// Unlike those of <cctype>, these do not depend on the locale.
constexpr bool is_digit(char32_t character) { return character >= '0' && character <= '9'; }
constexpr bool is_blank(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }
constexpr char to_ascii_lower(char byte) {
  return static_cast<char>(byte >= 'A' && byte <= 'Z' ? byte + ('a' - 'A') : byte);
}

/// The first and last character of `text`, or 0 if it is empty.
char32_t first_character(std::string_view text);
char32_t last_character(std::string_view text);

std::string_view without_last_character(std::string_view text);

/// Without white space, Unicode's included, at the start or at both ends.
std::string_view trim_start(std::string_view text);
std::string_view trim(std::string_view text);

/// Takes the first line off `text`, and returns it without its LF.
std::string_view take_line(std::string_view& text);

/// Reserved tokens such as [CLS] and <S> do not count.
bool has_capital(std::string_view token);

/// Whether so many of a vocabulary's tokens have one that it cannot be for lower-cased text.
bool is_cased(std::span<const std::string> tokens);

}  // namespace levin::text
