#pragma once

#include <span>
#include <vector>

#include "levin/model.hpp"

namespace levin::tasks {

/// What a head gave for rows that it was not trained on. As a metric it gives the "micro_f1" at the best
/// thresholds, from flags and logits [rows, labels].
class HeldOutScores final : public Metric {
 public:
  explicit HeldOutScores(std::size_t labels) : by_label_(labels) {}

  void add(std::size_t label, double logit, bool is_due);
  void update(std::span<const Array> flags_and_logits) override;
  MetricValues compute() const override;

  /// As probabilities. They start from the one that gives the best micro F1. Each then moves towards its
  /// label's own best, as far as that label has rows to show it.
  std::vector<double> thresholds() const;

  struct Outcome {
    float logit;
    bool is_due;
  };

 private:
  std::vector<std::vector<Outcome>> by_label_;
};

/// A row's probability of each label, and the labels that are due, ascending.
struct ScoredRow {
  std::vector<double> scores;
  std::span<const int> due;
};

std::vector<double> thresholds_for(std::span<const ScoredRow> rows, std::size_t labels);

/// The labels of each row by thresholds that were chosen without it, as a new row's are.
std::vector<std::vector<int>> cross_validated_labels(std::span<const ScoredRow> rows, std::size_t labels);

}  // namespace levin::tasks
