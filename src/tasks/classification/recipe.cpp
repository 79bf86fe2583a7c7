#include "tasks/classification/recipe.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {
namespace {

constexpr std::int64_t kBatchSize = 32;
constexpr std::int64_t kLargeTable = 7500;

bool has_few_rows_for_a_class(const TaskData& data) {
  return !data.is_regression() && data.rows() < 20 * std::int64_t{data.outputs()};
}

bool has_long_texts(const TaskData& data) {
  constexpr std::int64_t kLongBytes = 1000;
  std::int64_t bytes = 0;
  for (const LabelledText& row : data.train)
    bytes += std::ssize(row.text.first) + (row.text.second ? std::ssize(*row.text.second) : 0);
  return bytes > kLongBytes * std::ssize(data.train);
}

}  // namespace

bool has_few_rows(const TaskData& data) {
  return data.rows() <= kFewRows || (has_few_rows_for_a_class(data) && data.rows() <= kProbeRows);
}

// The probe is so sure of its own rows that it would leave the encoder little to learn. But a head for many
// classes would not regain its size.
double probe_scale(const TaskData& data) {
  return data.is_regression() || data.outputs() >= kManyClasses ? 1 : 0.3;
}

Recipe adaptive_recipe(const models::Config& config, const TaskData& data) {
  Recipe recipe{.epochs = data.rows() < 5000 ? 4 : 3,
                .batch_size = kBatchSize,
                .learning_rate = default_learning_rate(config)};
  // A deep encoder gets as far in fewer, longer strides, and then takes no more time than a shallow one.
  if (data.rows() >= kLargeTable && default_frozen_layers(config) > 0) {
    recipe.epochs = 2;
    recipe.learning_rate = 1.5 * default_learning_rate(config);
  }
  // To compare two texts is new to an encoder, and no probe on their mean can make a start on it.
  if (data.has_pairs())
    recipe = {.epochs = 3, .batch_size = kBatchSize / 2, .learning_rate = high_learning_rate(config)};
  // A long text teaches more than a short one, and costs more.
  if (has_long_texts(data)) {
    recipe.epochs = 2;
    recipe.batch_size = kBatchSize / 2;
  }
  // A tiny encoder knows little, so it has far to go, and its steps are cheap.
  if (is_tiny(config)) {
    constexpr std::int64_t kEnoughRows = 10000;
    recipe.epochs = std::clamp<std::int64_t>(divide_up(kEnoughRows, data.rows()), *recipe.epochs, 10);
  }
  // The probe fits so few rows without a mistake, and only noise leaves the encoder something to learn.
  if (has_few_rows_for_a_class(data)) {
    recipe.batch_size = kBatchSize / 2;
    recipe.dropout = 0.2;
  }
  // In a handful of steps the encoder would hardly move.
  constexpr std::int64_t kEnoughSteps = 24;
  recipe.epochs = epochs_for(data.rows(), *recipe.batch_size, kEnoughSteps, *recipe.epochs, kEnoughSteps);
  return recipe;
}

HoldOutRule adaptive_hold_out(std::int64_t rows) {
  const auto count = static_cast<double>(rows);
  if (rows < kLargeTable) return {.fraction = std::clamp(300 / count, 0.1, 0.2), .refits = true};
  return {.fraction = std::max(500 / count, 0.02)};
}

}  // namespace levin::tasks
