#pragma once

#include <span>
#include <stop_token>
#include <vector>

#include "tasks/tables/rows.hpp"

namespace levin::tasks {

/// The baseline on words alone: the class that a linear SVM on the TF-IDF vectors of `training` gives to each
/// of `judged`. The same rows always give the same classes. `training` is not empty, and may lack classes.
///
/// To bound the work, it learns from a sample of a huge table. Among more than a hundred classes, each is
/// told from a sample of the others' rows. A request to stop throws `Interrupted`.
std::vector<int> classify_by_words(std::span<const LabelledText> training,
                                   std::span<const LabelledText> judged, const std::stop_token& stop = {});

}  // namespace levin::tasks
