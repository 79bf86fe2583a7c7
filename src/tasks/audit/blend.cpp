#include "tasks/audit/blend.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

constexpr double kRandomShare = 0.05;

using Weights = std::vector<float>;

// One prior on the weights then suits all scores. Those that hardly vary must not be blown up.
void standardize(Matrix& scores, bool is_multi_label) {
  constexpr float kLeastSpread = 0.02F;
  double squares = 0;
  for (std::size_t text = 0; text < scores.rows(); ++text) {
    const std::span row = scores[text];
    const float mean =
        is_multi_label ? 0 : std::reduce(row.begin(), row.end()) / static_cast<float>(row.size());
    for (float& score : row) score -= mean;
    squares += dot(row, row);
  }
  const auto spread = static_cast<float>(std::sqrt(squares / static_cast<double>(scores.values().size())));
  for (std::size_t text = 0; text < scores.rows(); ++text) {
    for (float& score : scores[text]) score /= std::max(spread, kLeastSpread);
  }
}

// Each label's log odds among the other texts.
Matrix base_rates(std::span<const std::vector<int>> labels, std::size_t columns) {
  const std::size_t texts = labels.size();
  std::vector<float> counts(columns);
  for (const std::vector<int>& own : labels) {
    for (const int id : own) ++counts[id];
  }
  Matrix odds(texts, counts.size());
  for (std::size_t text = 0; text < texts; ++text) {
    std::ranges::copy(counts, odds[text].begin());
    for (const int id : labels[text]) --odds[text][id];
    for (float& count : odds[text]) count = std::log((count + 1) / (static_cast<float>(texts) - count));
  }
  return odds;
}

// A bias of each sign, since no weight is negative.
void add_biases(std::vector<Matrix>& scores) {
  for (const float sign : {1.0F, -1.0F}) {
    Matrix bias(scores.front().rows(), scores.front().columns());
    for (std::size_t text = 0; text < bias.rows(); ++text) std::ranges::fill(bias[text], sign);
    scores.push_back(std::move(bias));
  }
}

/// The logarithm of the weights' posterior, with its slope and what stands in for its curvature. It starts as
/// a normal prior.
struct Posterior {
  explicit Posterior(const Weights& weights)
      : slope(weights.size()), curvature(weights.size(), weights.size()) {
    for (std::size_t i = 0; i < weights.size(); ++i) {
      value -= weights[i] * weights[i] / 2;
      slope[i] = -weights[i];
      curvature[i][i] = 1;
    }
  }

  /// Takes in one choice among `chances`. `score(model, option)` is what a weight multiplies.
  template <class Score>
  void add(std::span<const double> chances, std::size_t chosen, const Score& score) {
    const double earnest = (1 - kRandomShare) * chances[chosen];
    const double likelihood = earnest + kRandomShare / static_cast<double>(chances.size());
    const double trust = earnest / likelihood;
    value += std::log(likelihood);
    means.assign(slope.size(), 0);
    for (std::size_t i = 0; i < slope.size(); ++i) {
      for (std::size_t option = 0; option < chances.size(); ++option)
        means[i] += chances[option] * score(i, option);
      slope[i] += trust * (score(i, chosen) - means[i]);
      for (std::size_t j = 0; j <= i; ++j) {
        double covariance = 0;
        for (std::size_t option = 0; option < chances.size(); ++option)
          covariance += chances[option] * (score(i, option) - means[i]) * (score(j, option) - means[j]);
        curvature[i][j] += static_cast<float>(trust * covariance);
      }
    }
  }

  /// Newton's step, which leaves alone the weights that would fall below 0.
  Weights step(const Weights& weights) const {
    constexpr float kDamping = 1.0001F;  // Keeps the matrix definite in spite of rounding.
    const auto is_free = [&](std::size_t i) { return weights[i] > 0 || slope[i] > 0; };
    Matrix system = curvature;
    Weights direction(weights.size());
    for (std::size_t i = 0; i < weights.size(); ++i) {
      system[i][i] *= kDamping;
      direction[i] = is_free(i) ? static_cast<float>(slope[i]) : 0;
      for (std::size_t j = 0; j < i; ++j) system[i][j] *= is_free(i) && is_free(j) ? 1.0F : 0.0F;
    }
    ThreadPool one_thread(1);
    system = inverse(std::move(system), one_thread);
    Weights change;
    for (std::size_t i = 0; i < weights.size(); ++i) change.push_back(dot(system[i], direction));
    return change;
  }

  double value = 0;
  std::vector<double> slope;
  Matrix curvature;           // On and below the diagonal.
  std::vector<double> means;  // Scratch space.
};

struct Blend {
  std::span<const Matrix> scores;
  std::span<const std::vector<int>> labels;
  bool is_multi_label;

  std::vector<double> chances(const Weights& weights, std::size_t text) const {
    std::vector<float> logits(scores.front().columns());
    for (std::size_t i = 0; i < weights.size(); ++i) add_scaled(logits, weights[i], scores[i][text]);
    return scores_of(logits, is_multi_label ? ScoreFunction::sigmoid : ScoreFunction::softmax);
  }

  Posterior posterior(const Weights& weights) const {
    Posterior result(weights);
    for (std::size_t text = 0; text < labels.size(); ++text) {
      const std::vector<double> all = chances(weights, text);
      if (!is_multi_label)
        result.add(all, labels[text].front(),
                   [&](std::size_t i, std::size_t id) { return scores[i][text][id]; });
      for (int id = 0; is_multi_label && id < std::ssize(all); ++id) {
        result.add(std::array{1 - all[id], all[id]}, std::ranges::binary_search(labels[text], id) ? 1 : 0,
                   [&](std::size_t i, std::size_t is_on) { return is_on == 1 ? scores[i][text][id] : 0; });
      }
    }
    return result;
  }

  // Leaving a text out lowers its own label's scores a little, so a negative weight could read that label.
  Weights fit() const {
    constexpr int kMostTries = 40;
    constexpr double kLeastGain = 0.01;
    Weights weights(scores.size());
    Posterior best = posterior(weights);
    float stride = 1;
    for (int tries = 0; tries < kMostTries; ++tries) {
      Weights moved = weights;
      add_scaled(moved, stride, best.step(weights));
      for (float& weight : moved) weight = std::max(weight, 0.0F);
      Posterior next = posterior(moved);
      const double gain = next.value - best.value;
      if (std::abs(gain) < kLeastGain) break;
      stride = gain > 0 ? 1 : stride / 2;
      if (stride < 1) continue;
      weights = std::move(moved);
      best = std::move(next);
    }
    return weights;
  }
};

}  // namespace

Matrix blend(std::vector<Matrix> scores, std::span<const std::vector<int>> labels, bool is_multi_label) {
  Matrix chances(labels.size(), scores.front().columns());
  if (chances.values().empty()) return chances;
  for (Matrix& each : scores) standardize(each, is_multi_label);
  scores.push_back(base_rates(labels, chances.columns()));
  if (is_multi_label) add_biases(scores);
  const Blend model{scores, labels, is_multi_label};
  const Weights weights = model.fit();
  for (std::size_t text = 0; text < labels.size(); ++text)
    std::ranges::copy(model.chances(weights, text), chances[text].begin());
  return chances;
}

}  // namespace levin::tasks
