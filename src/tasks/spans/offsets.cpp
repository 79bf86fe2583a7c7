#include "tasks/spans/offsets.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/random.hpp"
#include "formats/utf8.hpp"

namespace levin::tasks {
namespace {

using Unit = Counting::Unit;

// The likeliest come first. JavaScript counts UTF-16 units, Rust and Go bytes, and R from 1.
constexpr auto kCountings = std::to_array<Counting>({{Unit::code_points},
                                                     {Unit::utf16},
                                                     {Unit::bytes},
                                                     {Unit::code_points, true},
                                                     {Unit::utf16, true},
                                                     {Unit::bytes, true},
                                                     {Unit::code_points, true, 1}});

}  // namespace

std::string Counting::description() const {
  constexpr std::array kUnits{"code points", "UTF-16 units", "bytes"};
  return fmt::format("{} from {}", kUnits[static_cast<std::size_t>(unit)], first);
}

Offsets::Offsets(const CodePoints& text) : text_(text) {
  for (std::vector<std::int32_t>& offsets : offsets_) offsets.push_back(0);
  for (std::int32_t place = 0; place < text.size(); ++place) {
    const auto bytes = static_cast<std::int32_t>(text[{place, place + 1}].size());
    const std::array widths{1, bytes == 4 ? 2 : 1, bytes};
    for (std::size_t unit = 0; unit < widths.size(); ++unit)
      offsets_[unit].push_back(offsets_[unit].back() + widths[unit]);
  }
}

std::optional<std::int32_t> Offsets::place_of(std::int64_t offset, const Counting& counting) const {
  const std::vector<std::int32_t>& offsets = offsets_[static_cast<std::size_t>(counting.unit)];
  const auto found = std::ranges::lower_bound(offsets, offset - counting.first);
  if (found == offsets.end() || *found != offset - counting.first) return std::nullopt;
  return static_cast<std::int32_t>(found - offsets.begin());
}

std::optional<Span> Offsets::span_of(const GivenSpan& given, const Counting& counting) const {
  const auto start = place_of(given.start, counting);
  const auto end = given.quote.empty() || !start
                       ? place_of(std::int64_t{given.end} + (counting.includes_end ? 1 : 0), counting)
                       : *start + static_cast<std::int32_t>(formats::count_characters(given.quote));
  if (!start || !end || *end > text_.size()) return std::nullopt;
  return Span{*start, *end};
}

std::optional<Span> Offsets::fitting(const GivenSpan& given, const Counting& counting) const {
  const std::optional<Span> whole = span_of(given, counting);
  if (!whole) return std::nullopt;
  const Span span = text_.trimmed(*whole);
  const bool fits = given.quote.empty() ? text_.parts_words(span.start) && text_.parts_words(span.end)
                                        : text_[*whole] == given.quote;
  return fits && !span.empty() ? std::optional(span) : std::nullopt;
}

CountingTally::CountingTally() {
  for (const Counting& counting : kCountings) scores_.push_back({counting});
}

void CountingTally::add(const CodePoints& text, std::span<const GivenSpan> spans) {
  if (spans.empty()) return;
  const Offsets offsets(text);
  for (const GivenSpan& given : spans) {
    const std::optional<Span> usual = offsets.fitting(given, {});
    for (Score& score : scores_) {
      const std::optional<Span> span = offsets.fitting(given, score.counting);
      score.changed += span != usual ? 1 : 0;
      score.mended += span && !usual ? 1 : 0;
      score.misfits += span ? 0 : 1;
      if (span) score.digest = random::draw64(score.digest + span->start, span->end);
    }
  }
}

// In a script without spaces any counting fits, so one slip of an annotator's must not move all other spans.
std::size_t CountingTally::best_index() const {
  std::size_t best = 0;
  for (std::size_t i = 1; i < scores_.size(); ++i) {
    if (scores_[i].misfits < scores_[best].misfits && 4 * scores_[i].mended >= scores_[i].changed) best = i;
  }
  return best;
}

// Exclusive ends also fit when they are taken as inclusive, with the space or the mark that follows the word.
std::optional<Counting> CountingTally::rival() const {
  const Score& best = scores_[best_index()];
  if (best.counting == Counting()) return std::nullopt;
  for (const Score& other : scores_) {
    if (other.misfits == best.misfits && other.digest != best.digest &&
        other.counting.includes_end == best.counting.includes_end)
      return other.counting;
  }
  return std::nullopt;
}

}  // namespace levin::tasks
