#include "tasks/spans/code_points.hpp"

#include <algorithm>
#include <array>

#include "formats/utf8.hpp"
#include "text/characters.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::tasks {

// Korean has spaces, but a name takes its particle without one.
bool stands_alone(char32_t character) {
  constexpr auto kScripts = std::to_array<std::pair<char32_t, char32_t>>({
      {0x0e00, 0x0fff},  // Thai, Lao, Tibetan
      {0x1000, 0x109f},  // Myanmar
      {0x1780, 0x17ff},  // Khmer
      {0x3040, 0x30ff},  // Hiragana, Katakana
      {0xac00, 0xd7af},  // Hangul
      {0xff66, 0xff9f},  // narrow Katakana
  });
  const auto holds = [&](const auto& range) { return character >= range.first && character <= range.second; };
  return text::classify(character) == text::CharacterClass::chinese || std::ranges::any_of(kScripts, holds);
}

CodePoints::CodePoints(std::string_view text) : text_(text), starts_{0} {
  for (std::string_view rest = text; !rest.empty();) {
    formats::take_character(rest);
    starts_.push_back(text.size() - rest.size());
  }
}

std::string_view CodePoints::operator[](Span span) const {
  const std::int32_t start = std::clamp(span.start, 0, size());
  return text_.substr(starts_[start], starts_[std::clamp(span.end, start, size())] - starts_[start]);
}

char32_t CodePoints::at(std::int32_t place) const {
  return text::first_character((*this)[{place, place + 1}]);
}

Span CodePoints::trimmed(Span span) const {
  const auto is_space = [&](std::int32_t place) { return text::has_property(at(place), text::kWhiteSpace); };
  while (!span.empty() && is_space(span.start)) ++span.start;
  while (!span.empty() && is_space(span.end - 1)) --span.end;
  return span;
}

std::optional<Span> CodePoints::find_near(std::string_view part, std::int32_t place) const {
  const std::size_t byte = starts_[std::clamp(place, 0, size())];
  const std::size_t after = text_.find(part, byte);
  const std::size_t before = text_.rfind(part, byte);
  const bool is_before = after == text_.npos || (before != text_.npos && byte - before < after - byte);
  return span_at(is_before ? before : after, part.size());
}

std::optional<Span> CodePoints::find_from(std::string_view part, std::int32_t place) const {
  return span_at(text_.find(part, starts_[std::clamp(place, 0, size())]), part.size());
}

bool CodePoints::parts_words(std::int32_t place) const {
  const auto joins = [](char32_t character) {
    return text::is_word_character(character) && !stands_alone(character);
  };
  return !joins(at(place - 1)) || !joins(at(place));
}

std::optional<Span> CodePoints::span_at(std::size_t byte, std::size_t size) const {
  if (byte == text_.npos) return std::nullopt;
  const auto place_of = [&](std::size_t at) {
    return static_cast<std::int32_t>(std::ranges::lower_bound(starts_, at) - starts_.begin());
  };
  return Span{place_of(byte), place_of(byte + size)};
}

}  // namespace levin::tasks
