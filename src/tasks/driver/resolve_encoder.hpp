#pragma once

#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// The model to start from: the user's, else that of the run that is resumed, else the one that `task`
/// chooses for its rows. A choice is recorded, and told to the user.
EncoderChoice resolve_encoder(Task& task, const FinetuneOptions& options, RunSettings& settings);

}  // namespace levin::tasks
