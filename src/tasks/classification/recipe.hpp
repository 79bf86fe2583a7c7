#pragma once

#include <cstdint>

#include "levin/tasks/training.hpp"
#include "tasks/classification/task_data.hpp"

/// What fine-tuning does where no flag says otherwise. docs/finetuning.md gives the reasons.
namespace levin::tasks {

/// The published one: a new head on `[CLS]` learns at the encoder's rate. GLUE's tasks use it, and so does a
/// run whose record names no other.
Recipe plain_recipe(const models::Config& config, std::int64_t rows, bool is_glue);

/// For a head that starts as a linear probe.
Recipe adaptive_recipe(const models::Config& config, const TaskData& data);

/// On the mean of the states.
double adaptive_head_dropout(const TaskData& data);

/// The groups that go with it.
std::vector<ParameterGroup> adaptive_groups(const models::Config& config);

/// Whether the rows that were held out are so large a part that a second run should train on them too.
bool deserves_refit(std::int64_t rows);

double adaptive_validation_fraction(std::int64_t rows);

}  // namespace levin::tasks
