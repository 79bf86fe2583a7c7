#pragma once

#include <memory>

#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// Freezes the embeddings and the lowest `layers` layers of the encoder in `parameters`.
void freeze_layers(Parameters& parameters, const models::Config& config, int layers);

/// Whether the states that leave those layers can be kept in memory for all examples of the datasets.
bool can_keep_states(const models::Config& config, std::initializer_list<const Dataset*> datasets);

/// `examples` with those states, which are computed here once and without dropout. The encoder then starts
/// above its frozen layers in every pass.
std::shared_ptr<TaskDataset> with_frozen_states(std::shared_ptr<const TaskDataset> examples,
                                                const models::SavedModel& start, int layers,
                                                const TrainingOptions& training);

}  // namespace levin::tasks
