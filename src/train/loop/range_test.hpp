#pragma once

#include <optional>

#include "train/loop/training_data.hpp"

/// Finds a learning rate by training at ever higher ones until the loss rises (Smith, 2017).
namespace levin::train {

/// Leaves the weights and the optimizer's state as they were. Gives nothing if the run was interrupted.
std::optional<double> run_range_test(TrainerRun& run, TrainingData& data);

}  // namespace levin::train
