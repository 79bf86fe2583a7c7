#pragma once

#include <cstdint>
#include <span>
#include <string_view>

/// What the stages of a tokenizer ask of characters. Their text is valid UTF-8.
namespace levin::text {

/// The character at `at`, which moves past it.
inline char32_t next_character(std::string_view text, std::size_t& at) {
  const auto lead = static_cast<std::uint8_t>(text[at++]);
  if (lead < 0x80) return lead;
  const int more = lead < 0xe0 ? 1 : (lead < 0xf0 ? 2 : 3);
  char32_t character = lead & (0x3fU >> more);
  for (int i = 0; i < more; ++i)
    character = character << 6U | (static_cast<std::uint8_t>(text[at++]) & 0x3fU);
  return character;
}

enum Property : std::uint8_t {
  kLetter = 1,      ///< `\p{L}`
  kNumber = 2,      ///< `\p{N}`
  kWhiteSpace = 4,  ///< `\s`
  kNormalized = 8,  ///< It decomposes or combines in Unicode 9, which Hugging Face's normal forms follow.
  kAccent = 16,     ///< A mark in that version.
};

/// The properties of each code point.
std::span<const std::uint8_t> character_properties();

inline bool has_property(char32_t character, Property property) {
  return (character_properties()[character] & property) != 0;
}

/// `\w`
bool is_word_character(char32_t character);

/// The bytes of white space at either end.
std::size_t leading_space(std::string_view text);
std::size_t trailing_space(std::string_view text);

}  // namespace levin::text
