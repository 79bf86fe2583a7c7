#pragma once

#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// What `TextScorer::scores` applies unless a call names another.
ScoreFunction own_score_function(const models::SavedModel& model, std::size_t outputs);

}  // namespace levin::tasks
