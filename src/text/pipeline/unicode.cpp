#include "text/pipeline/unicode.hpp"

#include <utf8proc.h>

#include <vector>

#include "text/characters.hpp"
#include "text/pipeline/property_table.hpp"

namespace levin::text {

std::span<const std::uint8_t> character_properties() {
  static const std::vector<std::uint8_t> kTable = [] {
    std::vector<std::uint8_t> table(0x110000);
    const auto mark = [&](std::span<const CodeRange> ranges, Property property) {
      for (const CodeRange range : ranges) {
        for (char32_t code = range.first; code <= range.last; ++code) table[code] |= property;
      }
    };
    mark(kLetterRanges, kLetter);
    mark(kNumberRanges, kNumber);
    mark(kWhiteSpaceRanges, kWhiteSpace);
    mark(kNormalizedRanges, kNormalized);
    mark(kAccentRanges, kAccent);
    return table;
  }();
  return kTable;
}

bool is_word_character(char32_t character) {
  const utf8proc_category_t kind = utf8proc_category(static_cast<std::int32_t>(character));
  const auto within = [&](char32_t first, char32_t last) { return character >= first && character <= last; };
  const bool is_mark = kind >= UTF8PROC_CATEGORY_MN && kind <= UTF8PROC_CATEGORY_ME;
  const bool is_joiner = within(0x200c, 0x200d);
  const bool is_enclosed_letter = within(0x24b6, 0x24e9) || within(0x1f130, 0x1f149) ||
                                  within(0x1f150, 0x1f169) || within(0x1f170, 0x1f189);
  return has_property(character, kLetter) || is_mark || kind == UTF8PROC_CATEGORY_ND ||
         kind == UTF8PROC_CATEGORY_NL || kind == UTF8PROC_CATEGORY_PC || is_joiner || is_enclosed_letter;
}

std::size_t leading_space(std::string_view text) {
  std::size_t end = 0;
  for (std::size_t at = 0; at < text.size() && has_property(next_character(text, at), kWhiteSpace);) end = at;
  return end;
}

std::size_t trailing_space(std::string_view text) {
  std::string_view rest = text;
  while (has_property(last_character(rest), kWhiteSpace)) rest = without_last_character(rest);
  return text.size() - rest.size();
}

}  // namespace levin::text
