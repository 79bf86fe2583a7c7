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

inline constexpr std::int64_t kFewRows = 200;
inline constexpr std::size_t kFolds = 8;

/// From here on, the classes are fine shades of meaning, such as intents.
inline constexpr int kManyClasses = 16;

/// Whether a table is too small to hold rows out: it has up to `kFewRows`, or few for each of many classes.
bool has_few_rows(const TaskData& data);

/// What the probe is multiplied by to start the head.
double probe_scale(const TaskData& data);

Recipe adaptive_recipe(const models::Config& config, const TaskData& data);
HoldOutRule adaptive_hold_out(std::int64_t rows);

}  // namespace levin::tasks
