#pragma once

#include <span>

#include "tasks/classification/class_table.hpp"

namespace levin::tasks {

/// `SavedModel::in_scope` for the saved model, from a sample of its rows. `none` are texts of no class.
NamedArrays fit_scope(const TunedModels& models, const TaskData& data, std::span<const Text> none);

}  // namespace levin::tasks
