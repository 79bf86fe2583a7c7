#pragma once

#include <memory>

#include "tasks/inference/jobs.hpp"

namespace levin::tasks {

/// For classes, amounts and the scores of a reranker.
std::unique_ptr<DistillationTask> distill_classifier(const LoadedModel& teacher);

}  // namespace levin::tasks
