#include "tasks/classification/folds.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace levin::tasks {

std::vector<std::uint64_t> keys_of(LabelledTexts rows, const Tokenizer& tokenizer) {
  std::vector<std::uint64_t> keys;
  keys.reserve(rows.size());
  for (const LabelledText& row : rows) keys.push_back(hash_of(row.text, tokenizer));
  return keys;
}

// The rows are dealt out in the order of their classes.
std::vector<Fold> folds_of(LabelledTexts rows, std::span<const std::uint64_t> keys, std::size_t count) {
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](std::size_t row) { return std::pair(rows[row].target, keys[row]); });

  std::vector<Fold> folds(count);
  std::map<std::uint64_t, std::size_t> fold_of_text;
  for (const std::size_t row : order) {
    const std::size_t own = fold_of_text.try_emplace(keys[row], fold_of_text.size() % count).first->second;
    for (std::size_t fold = 0; fold < count; ++fold)
      (fold == own ? folds[fold].judged : folds[fold].train).push_back(row);
  }
  std::erase_if(folds, [](const Fold& fold) { return fold.judged.empty() || fold.train.empty(); });
  return folds;
}

}  // namespace levin::tasks
