#pragma once

#include <optional>
#include <string>
#include <vector>

#include "levin/models/folder.hpp"
#include "levin/tasks/training.hpp"
#include "tasks/tables/named_classes.hpp"

namespace levin::tasks {

/// For `fit_linear_head`: how each name in `start.head` differs from the others to that encoder. There is
/// nothing unless two names have different words, as "LABEL_0" and "LABEL_1" do not. There are no
/// `descriptions`, or one for each name.
std::optional<Array> name_directions(const models::SavedModel& start, const TrainingOptions& training,
                                     const std::vector<std::string>& descriptions = {});

}  // namespace levin::tasks
