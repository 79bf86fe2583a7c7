#include "tasks/classification/pseudo_labels.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/classification/self_training.hpp"
#include "tasks/heads/dot_products.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

using Neighbours = std::vector<std::vector<int>>;

// The discriminant of self-training is steady but coarse, so it counts the less the more labels there are.
Matrix logits_by(const EncodedTexts& encoded, std::span<const int> labels) {
  constexpr float kLabelsForHalf = 200;
  const float share = kLabelsForHalf / (kLabelsForHalf + static_cast<float>(labels.size()));
  const LinearHead own = with_spread(encoded.head, encoded.features, 1);
  const LinearHead head = mixed(own, self_train(own, encoded.features, labels), share);
  Matrix logits(encoded.features.size(), head.bias.size());
  for (std::size_t row = 0; row < logits.rows(); ++row)
    std::ranges::copy(head.logits(encoded.features[row]), logits[row].begin());
  return logits;
}

// A labelled row has a score of 1 for its class.
Matrix first_scores(const EncodedTexts& tuned, const EncodedTexts& frozen, std::span<const int> labels) {
  constexpr float kShareOfFrozen = 0.4F;
  const Matrix of_tuned = logits_by(tuned, labels);
  const Matrix of_frozen = logits_by(frozen, labels);
  Matrix scores(of_tuned.rows(), of_tuned.columns());
  const std::size_t texts = scores.rows() - labels.size();
  const float sharpness = pseudo_label_sharpness(scores.columns());
  for (std::size_t row = 0; row < texts; ++row) {
    add_scaled(scores[row], sharpness * (1 - kShareOfFrozen), of_tuned[row]);
    add_scaled(scores[row], sharpness * kShareOfFrozen, of_frozen[row]);
    std::ranges::copy(scores_of(scores[row], ScoreFunction::softmax), scores[row].begin());
  }
  for (std::size_t i = 0; i < labels.size(); ++i) scores[texts + i][labels[i]] = 1;
  return scores;
}

// Of each of the first `texts` rows, by the sum of the two encoders' cosines.
Neighbours neighbours_of(const EncodedTexts& tuned, const EncodedTexts& frozen, std::size_t texts,
                         int threads, const std::stop_token& stop) {
  constexpr std::size_t kNeighbours = 10;
  const std::size_t rows = tuned.features.size();
  const std::size_t width = tuned.features.front().size();
  Matrix both(rows, 2 * width);
  for (const EncodedTexts* encoded : {&tuned, &frozen}) {
    Matrix directions(encoded->features);
    directions.centre();
    directions.normalize();
    for (std::size_t row = 0; row < rows; ++row)
      std::ranges::copy(directions[row], both[row].subspan(encoded == &tuned ? 0 : width).begin());
  }
  Neighbours neighbours(texts);
  dot_products(both, both, threads, stop, [&](std::size_t row, std::span<const float> products) {
    if (row >= texts) return;
    std::vector<double> others(products.begin(), products.end());
    others[row] = -HUGE_VAL;
    neighbours[row] = best_of(others, static_cast<int>(std::min(kNeighbours, rows - 1)));
  });
  return neighbours;
}

// Label propagation. The rows without `neighbours` keep their scores.
Matrix propagated(const Matrix& first, const Neighbours& neighbours) {
  constexpr int kRounds = 15;
  constexpr float kShareOfNeighbours = 0.75F;
  Matrix scores = first;
  for (int round = 0; round < kRounds; ++round) {
    Matrix next = first;
    for (std::size_t row = 0; row < neighbours.size(); ++row) {
      add_scaled(next[row], -kShareOfNeighbours, first[row]);
      for (const int other : neighbours[row])
        add_scaled(next[row], kShareOfNeighbours / static_cast<float>(neighbours[row].size()), scores[other]);
    }
    scores = std::move(next);
  }
  return scores;
}

std::vector<float> score_sums(const Matrix& scores, std::size_t texts) {
  std::vector<float> sizes(scores.columns(), 1e-6F);
  for (std::size_t row = 0; row < texts; ++row) add_scaled(sizes, 1, scores[row]);
  return sizes;
}

// Propagation favours the classes that lie in the middle, so each is scaled back to the size that it had.
std::vector<int> likeliest_classes(Matrix scores, std::size_t texts, std::span<const float> sizes) {
  constexpr int kRounds = 10;
  for (std::size_t row = 0; row < texts; ++row) {
    for (float& score : scores[row]) score *= score;
  }
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t row = 0; row < texts; ++row) {
      const float sum = std::reduce(scores[row].begin(), scores[row].end());
      for (float& score : scores[row]) score /= sum;
    }
    const std::vector<float> found = score_sums(scores, texts);
    for (std::size_t row = 0; row < texts; ++row) {
      for (std::size_t id = 0; id < sizes.size(); ++id) scores[row][id] *= sizes[id] / found[id];
    }
  }
  std::vector<int> classes(texts);
  for (std::size_t row = 0; row < texts; ++row)
    classes[row] = static_cast<int>(std::ranges::max_element(scores[row]) - scores[row].begin());
  return classes;
}

LinearHead fit_to_all(const EncodedTexts& encoded, std::span<const int> pseudo_labels,
                      std::span<const int> labels, int threads) {
  std::vector<Array> features(encoded.features.begin(), encoded.features.begin() + std::ssize(pseudo_labels));
  std::vector<Array> targets(pseudo_labels.begin(), pseudo_labels.end());
  const auto copies = static_cast<std::size_t>(weight_of_a_label(pseudo_labels.size(), labels.size()));
  for (std::size_t i = 0; i < labels.size(); ++i) {
    features.insert(features.end(), copies, encoded.features[pseudo_labels.size() + i]);
    targets.insert(targets.end(), copies, labels[i]);
  }
  return fit_linear_head(features, targets, static_cast<int>(encoded.head.bias.size()), threads);
}

}  // namespace

std::optional<LinearHead> learn_from_texts(const EncodedTexts& tuned, const EncodedTexts& frozen,
                                           std::span<const int> labels, int threads,
                                           const std::stop_token& stop) {
  constexpr float kMostShare = 0.8F;
  const std::size_t texts = tuned.features.size() - labels.size();
  const Matrix scores = first_scores(tuned, frozen, labels);
  const std::vector<int> pseudo_labels =
      likeliest_classes(propagated(scores, neighbours_of(tuned, frozen, texts, threads, stop)), texts,
                        score_sums(scores, texts));
  // Tuning has drawn the labelled rows together, so only the frozen encoder shows how far they scatter.
  const float share = kMostShare * trust_in(pseudo_labels, frozen.features, labels, scores.columns());
  if (share == 0) return std::nullopt;
  const float spread = spread_of(tuned.head, tuned.features);
  const LinearHead fitted =
      with_spread(fit_to_all(tuned, pseudo_labels, labels, threads), tuned.features, spread);
  return with_spread(mixed(tuned.head, fitted, share), tuned.features, spread);
}

}  // namespace levin::tasks
