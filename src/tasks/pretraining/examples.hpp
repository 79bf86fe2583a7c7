#pragma once

#include <memory>

#include "levin/tasks/masked_text.hpp"
#include "tasks/pretraining/store_part.hpp"

namespace levin::tasks {

/// As for a store. A pass has at least `least_examples`, which for a small part overlap, each with its own
/// masks.
std::unique_ptr<PretrainingData> examples_of(const StorePart& part, const ExampleOptions& options,
                                             Drawing drawing, std::int64_t least_examples = 0);

}  // namespace levin::tasks
