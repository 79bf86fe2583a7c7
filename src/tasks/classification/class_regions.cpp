#include "tasks/classification/class_regions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tasks/heads/matrix.hpp"

namespace levin::tasks {
namespace {

using Vector = std::vector<float>;

constexpr std::int64_t kDirections = 8;

Vector difference(FeatureRow a, FeatureRow b) {
  Vector result(a.begin(), a.end());
  add_scaled(result, -1, b);
  return result;
}

// Gram-Schmidt. A vector that the earlier ones span is dropped.
void orthonormalize(std::vector<Vector>& vectors) {
  constexpr float kRoundingError = 1e-3F;
  std::vector<Vector> basis;
  for (Vector& vector : vectors) {
    if (std::ssize(basis) == kDirections) break;
    const float length = std::sqrt(dot(vector, vector));
    for (const Vector& earlier : basis) add_scaled(vector, -dot(vector, earlier), earlier);
    const float rest = std::sqrt(dot(vector, vector));
    if (rest <= kRoundingError * length) continue;
    for (float& value : vector) value /= rest;
    basis.push_back(std::move(vector));
  }
  vectors = std::move(basis);
}

// Subspace iteration, on rows whose mean is zero.
std::vector<Vector> principal_directions(const std::vector<Vector>& rows) {
  constexpr int kIterations = 4;
  std::vector<Vector> directions = rows;
  orthonormalize(directions);
  for (int iteration = 0; iteration < kIterations; ++iteration) {
    for (Vector& direction : directions) {
      Vector next(direction.size());
      for (const Vector& row : rows) add_scaled(next, dot(row, direction), row);
      direction = std::move(next);
    }
    orthonormalize(directions);
  }
  return directions;
}

struct CentredClass {
  Vector mean;
  std::vector<Vector> rows;
  float variance = 0;

  explicit CentredClass(const std::vector<FeatureRow>& features) : mean(features.front().size()) {
    const float share = 1 / static_cast<float>(features.size());
    for (const FeatureRow row : features) add_scaled(mean, share, row);
    for (const FeatureRow row : features) {
      rows.push_back(difference(row, mean));
      variance += share * dot(rows.back(), rows.back());
    }
  }

  float variance_along(FeatureRow direction) const {
    float sum = 0;
    for (const Vector& row : rows) sum += dot(row, direction) * dot(row, direction);
    return sum / static_cast<float>(rows.size());
  }
};

}  // namespace

ClassRegions ClassRegions::fit(std::span<const std::vector<FeatureRow>> classes) {
  // A direction with this share of a usual class's variance counts half.
  constexpr float kNoiseShare = 0.03F;
  std::vector<CentredClass> centred;
  float variance = 0;
  for (const std::vector<FeatureRow>& rows : classes) {
    if (!rows.empty()) variance += centred.emplace_back(rows).variance;
  }
  const float noise = kNoiseShare * variance / static_cast<float>(centred.size());
  const std::size_t width = centred.front().mean.size();
  Array values(DType::f32, {std::ssize(centred), 1 + kDirections, static_cast<std::int64_t>(width)});
  for (std::size_t id = 0; id < centred.size(); ++id) {
    const std::span region = values.mutable_values<float>().subspan(id * (1 + kDirections) * width);
    std::ranges::copy(centred[id].mean, region.begin());
    const std::vector<Vector> directions = principal_directions(centred[id].rows);
    for (std::size_t i = 0; i < directions.size(); ++i) {
      const float along = centred[id].variance_along(directions[i]);
      add_scaled(region.subspan((1 + i) * width, width), std::sqrt(along / (along + noise)), directions[i]);
    }
  }
  return ClassRegions(std::move(values));
}

bool ClassRegions::accepts(const Array& values, std::int64_t width) {
  const Shape& shape = values.shape();
  return values.dtype() == DType::f32 && shape.size() == 3 && values.size() > 0 && shape[2] == width &&
         std::ranges::all_of(values.values<float>(), [](float value) { return std::isfinite(value); });
}

ClassRegions::ClassRegions(Array values) : values_(std::move(values)) {
  for (std::int64_t region = 0; region < values_.shape()[0]; ++region)
    squared_lengths_.push_back(dot(part(region, 0), part(region, 0)));
}

FeatureRow ClassRegions::part(std::int64_t region, std::int64_t index) const {
  const Shape& shape = values_.shape();
  return values_.values<float>().subspan((region * shape[1] + index) * shape[2], shape[2]);
}

double ClassRegions::distance(FeatureRow features) const {
  // The nearest region is all but surely one of those whose means are nearest.
  constexpr std::size_t kCandidates = 4;
  // A copy of a training row must not count as endlessly near.
  constexpr float kLeastShare = 1e-4F;
  // The squared distance to each mean, but for a term that all share.
  std::vector<std::pair<float, std::int64_t>> nearest;
  nearest.reserve(squared_lengths_.size());
  for (std::int64_t region = 0; region < std::ssize(squared_lengths_); ++region)
    nearest.emplace_back(squared_lengths_[region] - 2 * dot(features, part(region, 0)), region);
  const std::span candidates(nearest.begin(), std::min(nearest.size(), kCandidates));
  std::ranges::partial_sort(nearest, nearest.begin() + std::ssize(candidates));
  float least = std::numeric_limits<float>::max();
  for (const auto& [nearness, region] : candidates) {
    const Vector offset = difference(features, part(region, 0));
    float distance = dot(offset, offset);
    for (std::int64_t index = 1; index < values_.shape()[1]; ++index) {
      const float step = dot(offset, part(region, index));
      distance -= step * step;
    }
    least = std::min(least, distance);
  }
  return std::log(
      std::max({least, kLeastShare * dot(features, features), std::numeric_limits<float>::min()}));
}

}  // namespace levin::tasks
