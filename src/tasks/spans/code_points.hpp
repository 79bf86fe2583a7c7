#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace levin::tasks {

/// The code points [start, end) of a text.
struct Span {
  std::int32_t start = 0;
  std::int32_t end = 0;

  bool empty() const { return start >= end; }
  friend auto operator<=>(const Span&, const Span&) = default;
};

/// Whether it is of a script that does not set its words apart.
bool stands_alone(char32_t character);

/// A UTF-8 text, by the places of its code points. It refers to the text.
class CodePoints {
 public:
  explicit CodePoints(std::string_view text);

  std::int32_t size() const { return static_cast<std::int32_t>(starts_.size()) - 1; }

  /// What lies outside the text is left out, and is 0 as a character.
  std::string_view operator[](Span span) const;
  char32_t at(std::int32_t place) const;

  /// Without the white space at its ends.
  Span trimmed(Span span) const;

  /// Where `part` stands nearest to `place`. Tools that count in UTF-16, or that saw other line endings, give
  /// places that are a little off.
  std::optional<Span> find_near(std::string_view part, std::int32_t place) const;
  std::optional<Span> find_from(std::string_view part, std::int32_t place) const;

  /// Whether a place is not inside a word of letters and digits.
  bool parts_words(std::int32_t place) const;

 private:
  std::optional<Span> span_at(std::size_t byte, std::size_t size) const;

  std::string_view text_;
  std::vector<std::size_t> starts_;  // The bytes before each code point, and before the end.
};

}  // namespace levin::tasks
