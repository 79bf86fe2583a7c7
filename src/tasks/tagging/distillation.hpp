#pragma once

#include <memory>

#include "tasks/inference/jobs.hpp"

namespace levin::tasks {

std::unique_ptr<DistillationTask> distill_tagger(const LoadedModel& teacher);

}  // namespace levin::tasks
