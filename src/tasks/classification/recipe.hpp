#pragma once

#include <cstdint>

#include "levin/tasks/training.hpp"
#include "tasks/classification/class_table.hpp"

/// What fine-tuning does where no flag says otherwise. docs/finetuning.md gives the reasons.
namespace levin::tasks {

/// A head on the mean starts as a linear probe. It learns faster than the encoder, and for classes has
/// dropout.
inline constexpr double kHeadRateFactor = 5;
inline constexpr double kClassDropout = 0.3;

/// A table of up to this many rows is cross-validated, where a held-out part would be too small to say much.
inline constexpr std::int64_t kFewRows = 200;
inline constexpr std::size_t kFolds = 8;

Recipe adaptive_recipe(const models::Config& config, const TaskData& data);
HoldOutRule adaptive_hold_out(std::int64_t rows);

}  // namespace levin::tasks
