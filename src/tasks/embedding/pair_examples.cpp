#include "tasks/embedding/pair_examples.hpp"

#include <algorithm>

namespace levin::tasks {
namespace {

// A step's memory grows with the texts in an example.
constexpr std::size_t kMostNegatives = 5;

}  // namespace

PairExamples::PairExamples(std::span<const TextPair> rows, std::span<const TextPair> all) : rows_(rows) {
  for (const TextPair& row : all) negatives_ = std::clamp(row.texts.size() - 2, negatives_, kMostNegatives);
  for (const TextPair& row : rows) {
    auto& negatives = negatives_by_row_.emplace_back(row.texts.begin() + 2, row.texts.end());
    std::erase(negatives, "");
    const std::size_t for_negatives = (negatives.size() + kMostNegatives - 1) / kMostNegatives;
    firsts_.push_back(firsts_.back() +
                      static_cast<std::int64_t>(std::max(row.more_positives.size() + 1, for_negatives)));
  }
}

TextPair PairExamples::operator[](std::int64_t index) const {
  const auto first = std::ranges::upper_bound(firsts_, index) - 1;
  const TextPair& row = rows_[first - firsts_.begin()];
  const auto turn = static_cast<std::size_t>(index - *first);
  const std::size_t positive = turn % (row.more_positives.size() + 1);
  TextPair example{
      {row.texts[0], positive == 0 ? row.texts[1] : row.more_positives[positive - 1]}, row.score, row.line};
  const std::vector<std::string_view>& negatives = negatives_by_row_[first - firsts_.begin()];
  for (std::size_t i = 0; i < std::min(negatives_, negatives.size()); ++i)
    example.texts.emplace_back(negatives[(turn * negatives_ + i) % negatives.size()]);
  example.texts.resize(2 + negatives_);
  return example;
}

}  // namespace levin::tasks
