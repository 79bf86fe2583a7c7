#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "levin/models/folder.hpp"
#include "levin/tasks/training.hpp"

namespace levin::tasks {

/// A class's name as one would say it: "card_arrival" is "card arrival", and "CardArrival" is "Card Arrival".
/// It is empty for a name that has no word, such as "0" or "A7".
std::string spoken_name(std::string_view name);

/// For `fit_linear_head`: how each name in `start.head` differs from the others to that encoder. There is
/// nothing unless two names have different words, as "LABEL_0" and "LABEL_1" do not.
std::optional<Array> name_directions(const models::SavedModel& start, const TrainingOptions& training);

}  // namespace levin::tasks
