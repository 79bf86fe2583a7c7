#include "tasks/classification/recipe.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace levin::tasks {
namespace {

constexpr std::int64_t kBatchSize = 32;

bool is_tiny(const models::Config& config) { return config.width <= 128; }

// Narrow models bear higher rates.
double rate_for(const models::Config& config, double rate_of_wide) {
  if (is_tiny(config)) return 3e-4;
  return config.width <= 512 ? 1e-4 : rate_of_wide;
}

}  // namespace

// A small table needs more passes, to give a new head enough steps.
Recipe plain_recipe(const models::Config& config, std::int64_t rows, bool is_glue) {
  constexpr std::int64_t kEnoughSteps = 250;
  const std::int64_t epochs = divide_up(kEnoughSteps, divide_up(rows, kBatchSize));
  return {.epochs = is_glue ? 3 : std::clamp<std::int64_t>(epochs, 3, 20),
          .batch_size = kBatchSize,
          .learning_rate = rate_for(config, 2e-5)};
}

Recipe adaptive_recipe(const models::Config& config, const TaskData& data) {
  Recipe recipe{.epochs = data.rows() < 5000 ? 4 : 3,
                .batch_size = kBatchSize,
                .learning_rate = rate_for(config, 5e-5)};
  // A tiny encoder knows little, so it has far to go, and its steps are cheap.
  if (is_tiny(config)) {
    constexpr std::int64_t kEnoughRows = 10000;
    recipe.learning_rate = 1e-3;
    recipe.epochs = std::clamp<std::int64_t>(divide_up(kEnoughRows, data.rows()), *recipe.epochs, 10);
  }
  // The probe fits so few rows without a mistake, and only noise leaves the encoder something to learn.
  if (!data.is_regression() && data.rows() < 20 * std::int64_t{data.outputs()}) {
    recipe.batch_size = kBatchSize / 2;
    recipe.dropout = 0.2;
  }
  return recipe;
}

double adaptive_head_dropout(const TaskData& data) { return data.is_regression() ? 0 : 0.3; }

std::vector<ParameterGroup> adaptive_groups(const models::Config& config) {
  return {{.pattern = family_of(config).names.classifier, .rate_factor = 5}};
}

// They are half of a small encoder's weights, and a table's few words would drift away from all the others.
// A tiny encoder has little else to learn with.
bool freezes_words(const models::Config& config) { return !is_tiny(config); }

bool deserves_refit(std::int64_t rows) { return rows < 7500; }

double adaptive_validation_fraction(std::int64_t rows) {
  const auto count = static_cast<double>(rows);
  return deserves_refit(rows) ? std::clamp(300 / count, 0.1, 0.2) : std::max(500 / count, 0.02);
}

}  // namespace levin::tasks
