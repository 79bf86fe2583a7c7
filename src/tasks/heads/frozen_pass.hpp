#pragma once

#include <vector>

#include "levin/tasks/training.hpp"

namespace levin::tasks {

/// For a pass that changes no weights. It has a run's hardware and batches, but no folder and no callbacks.
Trainer quiet_trainer(const TrainingOptions& training);

/// The first output of `model` for each example, on a run's hardware and with its progress shown. All workers
/// must make the call, and each gets all of the outputs. Throws `Interrupted` on a request to stop.
std::vector<Array> frozen_pass(const Model& model, const Dataset& examples, const TrainingOptions& training);

}  // namespace levin::tasks
