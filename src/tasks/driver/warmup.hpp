#pragma once

#include <cstdint>

#include "levin/tasks/training.hpp"

namespace levin::tasks {

/// Throws `InputError` if a new run on so many `examples` would end before its rate has peaked. `training`
/// has its recipe resolved.
void expect_whole_warmup(const TrainingOptions& training, std::int64_t examples);

}  // namespace levin::tasks
