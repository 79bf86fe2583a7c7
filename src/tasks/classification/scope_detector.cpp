#include "tasks/classification/scope_detector.hpp"

#include <algorithm>
#include <cmath>

#include "core/checksum.hpp"
#include "models/family.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kClasses = "classes";
constexpr const char* kNone = "none";
constexpr const char* kCalibration = "calibration";
constexpr const char* kHead = "head_checksum";
constexpr std::int64_t kCalibrationValues = 5;

const Array& head_weight(const models::SavedModel& model) {
  return model.weights.at(family_of(model.config).names.classifier + ".weight");
}

// Another tool may train the model on, and leave the file beside the new weights.
Array checksum_of_head(const models::SavedModel& model) {
  const std::uint64_t sum = checksum(head_weight(model).bytes());
  return std::vector{static_cast<std::int32_t>(sum >> 32U), static_cast<std::int32_t>(sum)};
}

}  // namespace

ScopeDetector::ScopeDetector(ClassRegions classes, std::optional<ClassRegions> none)
    : classes_(std::move(classes)), none_(std::move(none)) {}

std::shared_ptr<const ScopeDetector> ScopeDetector::of(const models::SavedModel& model) {
  const NamedArrays& stored = model.in_scope;
  if (!stored.contains(kClasses) || !stored.contains(kCalibration) || !stored.contains(kHead)) return nullptr;
  const std::int64_t width = head_weight(model).shape()[1];
  const bool has_none = stored.contains(kNone);
  const Array& calibration = stored.at(kCalibration);
  if (stored.at(kHead) != checksum_of_head(model) || !ClassRegions::accepts(stored.at(kClasses), width) ||
      (has_none && !ClassRegions::accepts(stored.at(kNone), width)) ||
      calibration.size() != kCalibrationValues)
    return nullptr;
  auto detector = std::make_shared<ScopeDetector>(
      ClassRegions(stored.at(kClasses)),
      has_none ? std::optional<ClassRegions>(stored.at(kNone)) : std::nullopt);
  detector->most_strangeness_ = calibration.at(0);
  detector->distance_ = {calibration.at(1), calibration.at(2)};
  detector->margin_ = {calibration.at(3), calibration.at(4)};
  return std::isfinite(detector->strangeness({}) - detector->most_strangeness_) ? detector : nullptr;
}

NamedArrays ScopeDetector::stored_for(const models::SavedModel& model) const {
  std::vector<float> calibration;
  for (const double value :
       {most_strangeness_, distance_.mean, distance_.deviation, margin_.mean, margin_.deviation})
    calibration.push_back(static_cast<float>(value));
  NamedArrays stored{
      {kClasses, classes_.values()}, {kCalibration, calibration}, {kHead, checksum_of_head(model)}};
  if (none_) stored.emplace(kNone, none_->values());
  return stored;
}

ScopeDetector::Distances ScopeDetector::distances(FeatureRow features) const {
  return {classes_.distance(features), none_ ? none_->distance(features) : 0};
}

ScopeDetector::Usual ScopeDetector::Usual::of(std::span<const double> values) {
  constexpr double kLeastDeviation = 0.01;
  const auto count = static_cast<double>(values.size());
  double mean = 0;
  double variance = 0;
  for (const double value : values) mean += value / count;
  for (const double value : values) variance += (value - mean) * (value - mean) / count;
  return {mean, std::max(std::sqrt(variance), kLeastDeviation)};
}

// In standard deviations. Either measure alone can make a text strange, so they join in a smooth maximum.
double ScopeDetector::strangeness(const Distances& distances) const {
  constexpr double kSharpness = 3;
  const double distance = distance_.standardized(distances.to_classes);
  if (!none_) return distance;
  const double margin = margin_.standardized(distances.to_classes - distances.to_none);
  return std::max(distance, margin) +
         std::log1p(std::exp(-kSharpness * std::abs(distance - margin))) / kSharpness;
}

void ScopeDetector::calibrate(std::span<const Distances> rows) {
  const auto each = [&](const auto& measure) {
    std::vector<double> values(rows.size());
    std::ranges::transform(rows, values.begin(), measure);
    return values;
  };
  distance_ = Usual::of(each([](const Distances& row) { return row.to_classes; }));
  margin_ = Usual::of(each([](const Distances& row) { return row.to_classes - row.to_none; }));
  std::vector<double> values = each([&](const Distances& row) { return strangeness(row); });
  std::ranges::sort(values);
  // A new text is as likely to fall into any of the gaps between these values as into another, the two ends
  // included. With few rows the cut lies in the last gap, and goes by a normal distribution's tail.
  const auto count = static_cast<double>(values.size());
  const double rank = (1 - kShareLost) * (count + 1);
  if (rank >= count) {
    constexpr double kDeviationsToAnEFold = 0.5;
    most_strangeness_ = values.back() - kDeviationsToAnEFold * std::log(kShareLost * (count + 1));
    return;
  }
  const auto below = static_cast<std::size_t>(rank);
  most_strangeness_ = std::lerp(values[below - 1], values[below], rank - std::floor(rank));
}

// A usual text gets about 0.96.
double ScopeDetector::in_scope(const Logits& logits) const {
  constexpr double kSlope = 2;
  return 1 / (1 + std::exp(kSlope * (strangeness(distances(logits.features)) - most_strangeness_)));
}

}  // namespace levin::tasks
