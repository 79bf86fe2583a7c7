#pragma once

#include <span>
#include <vector>

#include "tasks/heads/matrix.hpp"

namespace levin::tasks {

/// Turns several models' scores, each [texts, labels], into probabilities of that shape. The logits are a
/// weighted sum of the scores. The weights are those under which each text's `labels` are likeliest, if a few
/// are random.
///
/// Unless `is_multi_label`, each text has one label, and its probabilities add up to 1.
Matrix blend(std::vector<Matrix> scores, std::span<const std::vector<int>> labels, bool is_multi_label);

}  // namespace levin::tasks
