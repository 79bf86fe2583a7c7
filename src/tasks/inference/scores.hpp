#pragma once

#include <span>
#include <string>
#include <vector>

#include "levin/json.hpp"
#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// In 64 bits, so that even the least likely class has a score whose logarithm is finite.
std::vector<double> scores_of(std::span<const float> logits, ScoreFunction function);

/// Throws `InputError` for a `threshold` that is no probability.
void expect_threshold(const CallOptions& call);

/// Finite even for a score that was rounded to 0.
double log_of_score(double score);

/// The indices of the `top` highest scores, the best first and equal ones in their order.
std::vector<int> best_of(std::span<const double> scores, int top);

/// `{label: score}` for those; or, if `top` is 0, for all in their own order.
JsonValue scores_by_label(std::span<const double> scores, const std::vector<std::string>& labels, int top);

}  // namespace levin::tasks
