#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/spans/code_points.hpp"

/// Tools count a text's places in different ways, and their files do not say in which.
namespace levin::tasks {

struct Counting {
  enum class Unit : std::uint8_t { code_points, utf16, bytes };

  Unit unit = Unit::code_points;
  bool includes_end = false;
  std::int32_t first = 0;  ///< The offset of a text's start.

  /// Such as "UTF-16 units from 0".
  std::string description() const;

  friend bool operator==(const Counting&, const Counting&) = default;
};

/// A span as a file has it.
struct GivenSpan {
  std::int32_t start = 0;
  std::int32_t end = 0;
  std::string quote;  ///< Its text, if the file has that too.
};

/// Turns the offsets in one text into code points. It refers to the text.
class Offsets {
 public:
  explicit Offsets(const CodePoints& text);

  /// Nothing, if the offset lies outside the text or inside a character.
  std::optional<std::int32_t> place_of(std::int64_t offset, const Counting& counting) const;
  std::optional<Span> span_of(const GivenSpan& given, const Counting& counting) const;

  /// The span, without white space at its ends, if it has the quote there. Without a quote, it must be made
  /// of whole words.
  std::optional<Span> fitting(const GivenSpan& given, const Counting& counting) const;

 private:
  const CodePoints& text_;
  std::array<std::vector<std::int32_t>, 3> offsets_;  // By unit: that of each code point, and of the end.
};

/// Finds the counting under which most of a file's spans fit.
class CountingTally {
 public:
  CountingTally();

  void add(const CodePoints& text, std::span<const GivenSpan> spans);

  /// Code points with exclusive ends, unless another counting is plainly better.
  Counting best() const { return scores_[best_index()].counting; }

  /// One that fits as well as the best, but gives other spans.
  std::optional<Counting> rival() const;

 private:
  struct Score {
    Counting counting;
    std::int64_t misfits = 0;
    std::int64_t changed = 0;  // The spans that it reads otherwise than the usual counting does,
    std::int64_t mended = 0;   // and those of them that fit only here.
    std::uint64_t digest = 0;  // Of the spans that fit.
  };

  std::size_t best_index() const;

  std::vector<Score> scores_;
};

}  // namespace levin::tasks
