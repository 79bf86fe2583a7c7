#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "levin/model.hpp"
#include "tasks/heads/label_counts.hpp"

/// A figure that has no value for the data, such as a correlation with a constant, is 0.
namespace levin::tasks {

/// Counts true and predicted classes, for "accuracy", "macro_f1", "mcc" and, with two classes, "f1".
class Confusion final : public Metric {
 public:
  explicit Confusion(int classes) : classes_(classes) {}

  void add(int truth, int prediction) { ++counts_[{truth, prediction}]; }
  void update(std::span<const Array> truths_and_predictions) override;
  void merge(const Metric& other) override;
  MetricValues compute() const override;

  /// By class, without names.
  std::vector<ClassFigures> figures() const;
  std::vector<std::vector<std::int64_t>> matrix() const;

 private:
  std::vector<Hits> totals() const;

  int classes_;
  std::map<std::pair<int, int>, std::int64_t> counts_;  // Sparse, as there may be thousands of classes.
};

/// From 0. Equal values share the mean of their ranks.
std::vector<float> ranks_of(const std::vector<float>& values);

/// "pearson" and "spearman". Ranks need every value, so this keeps eight bytes for each example.
class Correlation final : public Metric {
 public:
  void add(float truth, float prediction);
  void update(std::span<const Array> truths_and_predictions) override;
  void merge(const Metric& other) override;
  MetricValues compute() const override;

  std::span<const float> truths() const { return truths_; }
  std::span<const float> predictions() const { return predictions_; }

 private:
  std::vector<float> truths_;
  std::vector<float> predictions_;
};

}  // namespace levin::tasks
