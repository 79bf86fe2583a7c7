#include "tasks/classification/folds.hpp"

#include <algorithm>
#include <map>
#include <numeric>

namespace levin::tasks {

// The rows are dealt out in the order of their classes.
std::vector<Fold> folds_of(LabelledTexts rows, std::size_t count, bool joins_copies) {
  std::vector<std::size_t> order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t row) { return rows[row].target; });

  std::vector<Fold> folds(count);
  std::map<std::uint64_t, std::size_t> fold_of_text;
  for (const std::size_t row : order) {
    const std::uint64_t key = joins_copies ? row_hash(rows[row].text) : row;
    const std::size_t own = fold_of_text.try_emplace(key, fold_of_text.size() % count).first->second;
    for (std::size_t fold = 0; fold < count; ++fold)
      (fold == own ? folds[fold].judged : folds[fold].train).push_back(row);
  }
  std::erase_if(folds, [](const Fold& fold) { return fold.judged.empty() || fold.train.empty(); });
  return folds;
}

}  // namespace levin::tasks
