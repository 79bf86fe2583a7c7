#include "tasks/inference/scores.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/fail.hpp"

namespace levin::tasks {

std::vector<double> scores_of(std::span<const float> logits, ScoreFunction function) {
  std::vector<double> scores(logits.begin(), logits.end());
  if (function == ScoreFunction::sigmoid) {
    for (double& score : scores) score = 1 / (1 + std::exp(-score));
  } else if (function == ScoreFunction::softmax) {
    const double largest = std::ranges::max(scores);
    for (double& score : scores) score = std::exp(score - largest);
    const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
    for (double& score : scores) score /= total;
  }
  return scores;
}

double log_of_score(double score) { return std::log(std::max(score, std::numeric_limits<double>::min())); }

void expect_threshold(const CallOptions& call) {
  if (call.threshold && !(*call.threshold >= 0 && *call.threshold <= 1))
    refuse("`threshold` is a probability, from 0 to 1, and not {}", *call.threshold);
}

std::vector<int> best_of(std::span<const double> scores, int top) {
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto end = ids.begin() + std::min<std::ptrdiff_t>(top, std::ssize(ids));
  std::partial_sort(ids.begin(), end, ids.end(),
                    [&](int a, int b) { return scores[a] != scores[b] ? scores[a] > scores[b] : a < b; });
  ids.erase(end, ids.end());
  return ids;
}

JsonValue scores_by_label(std::span<const double> scores, const std::vector<std::string>& labels, int top) {
  JsonValue::Members members;
  const auto add = [&](std::size_t id) { members.emplace_back(labels[id], JsonValue::score(scores[id])); };
  if (top > 0) {
    std::ranges::for_each(best_of(scores, top), add);
  } else {
    for (std::size_t id = 0; id < scores.size(); ++id) add(id);
  }
  return JsonValue::object(std::move(members));
}

}  // namespace levin::tasks
