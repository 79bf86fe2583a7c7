#include "tasks/classification/scope_detector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/checksum.hpp"
#include "models/family.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kLast = "last";
constexpr const char* kMiddle = "middle";
constexpr const char* kNone = "none";
constexpr const char* kMeans = "means";
constexpr const char* kDeviations = "deviations";
constexpr const char* kMostStrangeness = "cut";
constexpr const char* kHead = "head_checksum";

FeatureRow of_last_layer(FeatureRow features) { return features.first(features.size() / 2); }
FeatureRow of_middle_layer(FeatureRow features) { return features.last(features.size() / 2); }

ClassRegions regions_of(ScopeDetector::Classes classes, FeatureRow (*layer)(FeatureRow)) {
  for (std::vector<FeatureRow>& rows : classes) std::ranges::transform(rows, rows.begin(), layer);
  return ClassRegions::fit(classes);
}

const Array& head_weight(const models::SavedModel& model) {
  return model.weights.at(family_of(model.config).names.classifier + ".weight");
}

// Another tool may train the model on, and leave the file beside the new weights.
Array checksum_of_head(const models::SavedModel& model) {
  const std::uint64_t sum = checksum(head_weight(model).bytes());
  return std::vector{static_cast<std::int32_t>(sum >> 32U), static_cast<std::int32_t>(sum)};
}

}  // namespace

ScopeDetector::ScopeDetector(ClassRegions last, ClassRegions middle, std::optional<ClassRegions> none)
    : last_(std::move(last)), middle_(std::move(middle)), none_(std::move(none)) {}

ScopeDetector ScopeDetector::fit(const Classes& classes, const std::vector<FeatureRow>& none) {
  return {regions_of(classes, of_last_layer), regions_of(classes, of_middle_layer),
          none.empty() ? std::nullopt : std::optional(regions_of({none}, of_last_layer))};
}

std::shared_ptr<const ScopeDetector> ScopeDetector::of(const models::SavedModel& model) {
  const NamedArrays& stored = model.in_scope;
  const auto has_regions = [&](const char* name) {
    return stored.contains(name) && ClassRegions::accepts(stored.at(name), head_weight(model).shape()[1]);
  };
  const auto has_values = [&](const char* name, std::size_t count) {
    return stored.contains(name) && std::cmp_equal(stored.at(name).size(), count);
  };
  constexpr std::size_t kMeasures = std::tuple_size_v<Measures>;
  const bool has_none = stored.contains(kNone);
  const bool is_whole = has_regions(kLast) && has_regions(kMiddle) && has_regions(kNone) == has_none &&
                        has_values(kMeans, kMeasures) && has_values(kDeviations, kMeasures) &&
                        has_values(kMostStrangeness, 1) && stored.contains(kHead);
  if (!is_whole || stored.at(kHead) != checksum_of_head(model)) return nullptr;
  ScopeDetector detector(ClassRegions(stored.at(kLast)), ClassRegions(stored.at(kMiddle)),
                         has_none ? std::optional<ClassRegions>(stored.at(kNone)) : std::nullopt);
  for (std::int64_t i = 0; i < std::ssize(detector.means_); ++i) {
    detector.means_[i] = stored.at(kMeans).at(i);
    detector.deviations_[i] = stored.at(kDeviations).at(i);
  }
  detector.most_strangeness_ = stored.at(kMostStrangeness).at(0);
  if (!std::isfinite(detector.strangeness(detector.means_) - detector.most_strangeness_)) return nullptr;
  return std::make_shared<ScopeDetector>(std::move(detector));
}

NamedArrays ScopeDetector::stored_for(const models::SavedModel& model) const {
  NamedArrays stored{{kLast, last_.values()},
                     {kMiddle, middle_.values()},
                     {kMeans, std::vector<float>(means_.begin(), means_.end())},
                     {kDeviations, std::vector<float>(deviations_.begin(), deviations_.end())},
                     {kMostStrangeness, std::vector{static_cast<float>(most_strangeness_)}},
                     {kHead, checksum_of_head(model)}};
  if (none_) stored.emplace(kNone, none_->values());
  return stored;
}

ScopeDetector::Measures ScopeDetector::measures(FeatureRow features) const {
  const double last = last_.distance(of_last_layer(features));
  return {last, middle_.distance(of_middle_layer(features)),
          none_ ? last - none_->distance(of_last_layer(features)) : 0};
}

// In standard deviations. The two layers are averaged, so a text that is plainly of a class may be written in
// an unusual way. Nearness to the rows of no class can make a text strange by itself, in a smooth maximum.
double ScopeDetector::strangeness(const Measures& measures) const {
  constexpr double kSharpness = 3;
  Measures standardized{};
  for (std::size_t i = 0; i < measures.size(); ++i)
    standardized[i] = (measures[i] - means_[i]) / deviations_[i];
  const auto [last, middle, margin] = standardized;
  const double distance = (last + middle) / 2;
  if (!none_) return distance;
  return std::max(distance, margin) +
         std::log1p(std::exp(-kSharpness * std::abs(distance - margin))) / kSharpness;
}

void ScopeDetector::calibrate(std::span<const Measures> rows) {
  constexpr double kLeastDeviation = 0.01;
  const auto count = static_cast<double>(rows.size());
  for (std::size_t i = 0; i < means_.size(); ++i) {
    double mean = 0;
    double variance = 0;
    for (const Measures& row : rows) mean += row[i] / count;
    for (const Measures& row : rows) variance += (row[i] - mean) * (row[i] - mean) / count;
    means_[i] = mean;
    deviations_[i] = std::max(std::sqrt(variance), kLeastDeviation);
  }
  std::vector<double> values(rows.size());
  std::ranges::transform(rows, values.begin(), [&](const Measures& row) { return strangeness(row); });
  std::ranges::sort(values);
  // A new text is as likely to fall into any of the gaps between these values as into another, the two ends
  // included. With few rows the cut lies in the last gap, and goes by a normal distribution's tail.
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
  return 1 / (1 + std::exp(kSlope * (strangeness(measures(logits.features)) - most_strangeness_)));
}

}  // namespace levin::tasks
