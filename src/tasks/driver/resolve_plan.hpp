#pragma once

#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// Settles each value of a task's `plan` by the user's options, else by the run that is resumed, and records
/// it. The trainer in `settings` gets the recipe, and `start` the dropout and the length.
Optimizer resolve_plan(TaskPlan& plan, const Task& task, const FinetuneOptions& options,
                       RunSettings& settings, StartingModel& start);

}  // namespace levin::tasks
