#pragma once

#include <span>
#include <vector>

#include "levin/array.hpp"

namespace levin::tasks {

/// A vector that a model has made of a text.
using FeatureRow = std::span<const float>;

/// Where the features of each class lie: their mean, and the few directions in which they vary most. As in
/// probabilistic PCA, a step along those counts for less than any other.
class ClassRegions {
 public:
  /// A class without rows gets no region, and some class must have rows.
  static ClassRegions fit(std::span<const std::vector<FeatureRow>> classes);

  /// Whether `values` have the form of `values()`, for features of this `width`.
  static bool accepts(const Array& values, std::int64_t width);
  explicit ClassRegions(Array values);

  /// The logarithm of the squared distance to the nearest region.
  double distance(FeatureRow features) const;

  /// [regions, 1 + directions, width]: each one's mean, and then its directions.
  const Array& values() const { return values_; }

 private:
  FeatureRow part(std::int64_t region, std::int64_t index) const;

  Array values_;
  std::vector<float> squared_lengths_;  // Of the means.
};

}  // namespace levin::tasks
