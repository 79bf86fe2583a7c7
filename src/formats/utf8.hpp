#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace levin::formats {

inline constexpr char32_t kReplacementCharacter = 0xfffd;

/// Takes the first character off `text`, which is not empty. A bad byte comes back as U+FFFD.
char32_t take_character(std::string_view& text);

void append_character(char32_t character, std::string& text);

/// The number of bytes before the first that is not UTF-8.
std::size_t valid_utf8_prefix(std::string_view text);

/// Whether a byte is the second, third or fourth of a character.
constexpr bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) == 0x80U; }

std::size_t count_characters(std::string_view text);

/// `bytes` with U+FFFD for each that is bad.
std::string with_valid_utf8(std::string_view bytes);

}  // namespace levin::formats
