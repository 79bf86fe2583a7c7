#include "text/characters.hpp"

#include <utf8proc.h>

#include <algorithm>

#include "formats/utf8.hpp"
#include "text/character_table.hpp"

namespace levin::text {
namespace {

utf8proc_category_t category(char32_t character) {
  return utf8proc_category(static_cast<std::int32_t>(character));
}

bool is_space(char32_t character) {
  return character < 0x80 ? is_blank(static_cast<char>(character))
                          : classify(character) == CharacterClass::space;
}

}  // namespace

CharacterClass classify(char32_t character) {
  const auto* range = std::ranges::lower_bound(kCharacterRanges, character, {}, &CharacterRange::last);
  return range != kCharacterRanges.end() && range->first <= character ? range->kind : CharacterClass::letter;
}

bool is_upper(char32_t character) {
  const utf8proc_category_t kind = category(character);
  return kind == UTF8PROC_CATEGORY_LU || kind == UTF8PROC_CATEGORY_LT;
}

bool is_lower(char32_t character) { return category(character) == UTF8PROC_CATEGORY_LL; }

bool is_alphabetic(char32_t character) {
  const utf8proc_category_t kind = category(character);
  return kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LO;
}

char32_t first_character(std::string_view text) { return text.empty() ? 0 : formats::take_character(text); }

char32_t last_character(std::string_view text) {
  return first_character(text.substr(without_last_character(text).size()));
}

std::string_view without_last_character(std::string_view text) {
  while (text.size() > 1 && formats::continues_character(text.back())) text.remove_suffix(1);
  return text.substr(0, text.size() - 1);
}

std::string_view trim_start(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  while (is_space(first_character(text))) formats::take_character(text);
  return text;
}

std::string_view trim(std::string_view text) {
  text = trim_start(text);
  while (is_space(last_character(text))) text = without_last_character(text);
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

bool has_capital(std::string_view token) {
  if (token.starts_with('[') || token.starts_with('<')) return false;
  while (!token.empty()) {
    const char32_t character = formats::take_character(token);
    // Mathematical capitals have no lower case, so an uncased vocabulary may hold them.
    if (character < 0x2000 && is_upper(character)) return true;
  }
  return false;
}

bool is_cased(std::span<const std::string> tokens) {
  return std::ranges::count_if(tokens, has_capital) * 50 > std::ssize(tokens);
}

}  // namespace levin::text
