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

/// A key for each row. Rows that give the encoder the same tokens have the same one.
std::vector<std::uint64_t> keys_of(LabelledTexts rows, const Tokenizer& tokenizer);

/// Each row is judged in one fold, and each fold has its share of each class. Rows with one key are judged
/// together, so that none is judged by a model that has seen it. The order of the rows does not matter.
std::vector<Fold> folds_of(LabelledTexts rows, std::span<const std::uint64_t> keys, std::size_t count);

}  // namespace levin::tasks
