#pragma once

#include "tasks/inference/jobs.hpp"

namespace levin::tasks {

/// For `JobKind::grade`.
void grade_classes(const Pipeline& pipeline, Grading& grading);

}  // namespace levin::tasks
