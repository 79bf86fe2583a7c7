#include "tasks/pretraining/masking.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "models/folder_files.hpp"

namespace levin::tasks {
namespace {

constexpr double kHiddenShare = 0.8;
constexpr double kReplacedShare = 0.1;

// Tokens that are chosen together.
struct Unit {
  int start;
  int length;
};

std::vector<Unit> units_of(const std::vector<std::int32_t>& ids, const Tokenizer& tokenizer,
                           bool whole_words) {
  std::vector<Unit> units;
  for (int position = 0; position < std::ssize(ids); ++position) {
    const std::int32_t id = ids[position];
    if (id == tokenizer.special().cls || id == tokenizer.special().sep) continue;
    const bool adjoins = !units.empty() && units.back().start + units.back().length == position;
    if (whole_words && adjoins && tokenizer.continues_word(id)) {
      ++units.back().length;
    } else {
      units.push_back({position, 1});
    }
  }
  return units;
}

std::vector<std::int32_t> choose_positions(std::vector<Unit> units, double rate, Draws& draws) {
  int tokens = 0;
  for (const Unit& unit : units) tokens += unit.length;
  const std::int64_t wanted = std::max(1L, std::lround(rate * tokens));
  std::vector<std::int32_t> positions;
  for (std::int64_t next = 0; next < std::ssize(units) && std::ssize(positions) < wanted; ++next) {
    std::swap(units[next], units[next + draws.below(std::ssize(units) - next)]);
    if (std::ssize(positions) + units[next].length > wanted) continue;
    for (int piece = 0; piece < units[next].length; ++piece) positions.push_back(units[next].start + piece);
  }
  // Every word was longer than the allowance.
  if (positions.empty() && !units.empty()) positions.push_back(units.front().start);
  std::sort(positions.begin(), positions.end());
  return positions;
}

std::int32_t corrupt(std::int32_t id, const Tokenizer& tokenizer, Draws& draws) {
  const double lot = draws.uniform();
  if (lot < kHiddenShare) return tokenizer.special().mask;
  if (lot >= kHiddenShare + kReplacedShare) return id;
  const auto other = static_cast<std::int32_t>(draws.below(tokenizer.vocabulary().size()));
  return tokenizer.special().contains(other) ? tokenizer.special().mask : other;
}

}  // namespace

void ExampleOptions::check() const {
  models::expect_length(sequence_length, {.max_positions = models::kMostPositions});
  if (!(mask_rate > 0 && mask_rate <= 1)) {
    refuse("`mask_rate` must be above 0 and at most 1, such as 0.15, not {}", mask_rate);
  }
  if (!(short_rate >= 0 && short_rate <= 1)) refuse("`short_rate` must be from 0 to 1, not {}", short_rate);
}

void mask(MaskedText& text, const Tokenizer& tokenizer, const ExampleOptions& options, Draws& draws) {
  text.positions =
      choose_positions(units_of(text.ids, tokenizer, options.whole_words), options.mask_rate, draws);
  for (const std::int32_t position : text.positions) {
    text.targets.push_back(text.ids[position]);
    text.ids[position] =
        options.always_mask ? tokenizer.special().mask : corrupt(text.ids[position], tokenizer, draws);
  }
}

MaskedText unmasked(MaskedText text) {
  for (std::size_t i = 0; i < text.positions.size(); ++i) text.ids[text.positions[i]] = text.targets[i];
  text.positions.clear();
  text.targets.clear();
  return text;
}

}  // namespace levin::tasks
