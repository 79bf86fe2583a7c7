#pragma once

#include <cstddef>
#include <vector>

#include "tasks/classification/class_table.hpp"

namespace levin::tasks {

/// One turn of a cross-validation, as indices of rows.
struct Fold {
  std::vector<std::size_t> train;
  std::vector<std::size_t> judged;
};

/// Each row is judged in one fold, and each fold has its share of each class. With `joins_copies`, rows with
/// the same text are judged together, so that none is judged by a model that has seen it.
std::vector<Fold> folds_of(LabelledTexts rows, std::size_t count, bool joins_copies = true);

}  // namespace levin::tasks
