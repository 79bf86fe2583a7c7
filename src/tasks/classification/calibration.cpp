#include "tasks/classification/calibration.hpp"

#include <algorithm>
#include <cmath>

#include "models/heads.hpp"
#include "tasks/heads/matrix.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

double log_sum_exp(std::span<const float> logits, double scale) {
  const float top = std::ranges::max(logits);
  double total = 0;
  for (const float logit : logits) total += std::exp(scale * (logit - top));
  return scale * top + std::log(total);
}

// By the scores themselves, which is far steadier than counting the few rows whose label changes.
double expected_accuracy(std::span<const HeldOutLogits> rows, const Calibration& calibration) {
  double total = 0;
  for (const auto& [logits, truth] : rows) {
    std::size_t chosen = 0;
    for (std::size_t id = 1; id < logits.size(); ++id) {
      if (logits[id] + calibration.shifts[id] > logits[chosen] + calibration.shifts[chosen]) chosen = id;
    }
    total += std::exp(calibration.scale * logits[chosen] - log_sum_exp(logits, calibration.scale));
  }
  return total / static_cast<double>(rows.size());
}

// A strength of 1 gives the scores of a table whose classes are all of one size.
Calibration leveled(double scale, std::span<const std::int64_t> class_sizes, double strength) {
  const auto largest = static_cast<double>(std::ranges::max(class_sizes));
  Calibration calibration{.scale = scale};
  // A class has no training row if its only one is a copy of a held-out text.
  for (const std::int64_t size : class_sizes)
    calibration.shifts.push_back(
        size == 0 ? 0 : strength * std::log(largest / static_cast<double>(size)) / scale);
  return calibration;
}

}  // namespace

Answer Calibration::answer(std::vector<float> logits) const {
  for (std::size_t id = 0; id < logits.size(); ++id)
    logits[id] = static_cast<float>((logits[id] + shifts.at(id)) * scale);
  return {.label = static_cast<int>(std::ranges::max_element(logits) - logits.begin()),
          .scores = scores_of(logits, ScoreFunction::softmax)};
}

void Calibration::fold_into(models::SavedModel& model) const {
  for (float& weight : classifier_weight(model).mutable_values<float>())
    weight = static_cast<float>(weight * scale);
  const std::span biases = classifier_bias(model).mutable_values<float>();
  for (std::size_t id = 0; id < biases.size(); ++id)
    biases[id] = static_cast<float>((biases[id] + shifts.at(id)) * scale);
}

double fit_scale(std::span<const HeldOutLogits> rows, ScalePrior prior) {
  // The logarithms of scales from 1/20 to 20.
  constexpr double kSpacing = 0.04;
  constexpr int kPointsEachWay = 75;
  // The sum of the true classes' logits. As in Platt's method, the rows share one mistake that none of them
  // made, so that a handful of right answers is not taken for certainty.
  const double doubt = 1 / (static_cast<double>(rows.size()) + 2);
  double wanted = 0;
  for (const auto& [logits, truth] : rows) {
    std::vector<float> others = logits;
    others.erase(others.begin() + truth);
    wanted += (1 - doubt) * logits[truth] + doubt * std::ranges::max(others);
  }
  std::vector<double> log_posterior;
  for (int point = -kPointsEachWay; point <= kPointsEachWay; ++point) {
    const double scale = std::exp(point * kSpacing);
    double value = scale * wanted - std::pow(std::log(scale / prior.scale) / prior.deviation, 2) / 2;
    for (const HeldOutLogits& row : rows) value -= log_sum_exp(row.logits, scale);
    log_posterior.push_back(value);
  }
  const double peak = std::ranges::max(log_posterior);
  double mass = 0;
  double moment = 0;
  for (int point = -kPointsEachWay; point <= kPointsEachWay; ++point) {
    const double weight = std::exp(log_posterior[point + kPointsEachWay] - peak);
    mass += weight;
    moment += weight * point * kSpacing;
  }
  return std::exp(moment / mass);
}

double accuracy_of(std::span<const HeldOutLogits> rows) {
  const auto right = std::ranges::count_if(rows, [](const HeldOutLogits& row) {
    return std::ranges::max_element(row.logits) - row.logits.begin() == row.truth;
  });
  return rows.empty() ? 0 : static_cast<double>(right) / static_cast<double>(rows.size());
}

double spread(std::span<const HeldOutLogits> rows) {
  constexpr double kLeastVariance = 1e-4;  // Keeps a ratio of spreads finite.
  double variance = 0;
  for (const HeldOutLogits& row : rows)
    variance += variance_of(row.logits) / static_cast<double>(rows.size());
  return std::sqrt(std::max(variance, kLeastVariance));
}

Calibration calibrate(std::vector<HeldOutLogits> rows, std::span<const std::int64_t> class_sizes,
                      ScalePrior prior) {
  constexpr double kAccuracyToSpare = 0.003;
  constexpr int kTenths = 10;
  const double scale = fit_scale(rows, prior);
  Calibration calibration = leveled(scale, class_sizes, 0);
  const double least = expected_accuracy(rows, calibration) - kAccuracyToSpare;
  for (int tenths = 1; tenths <= kTenths; ++tenths) {
    Calibration stronger = leveled(scale, class_sizes, tenths / double{kTenths});
    if (expected_accuracy(rows, stronger) < least) break;
    calibration = std::move(stronger);
  }
  for (HeldOutLogits& row : rows) {
    for (std::size_t id = 0; id < row.logits.size(); ++id)
      row.logits[id] += static_cast<float>(calibration.shifts[id]);
  }
  calibration.scale = fit_scale(rows, prior);
  return calibration;
}

}  // namespace levin::tasks
