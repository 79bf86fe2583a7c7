#pragma once

#include <optional>
#include <span>
#include <vector>

#include "levin/models/folder.hpp"
#include "levin/parameters.hpp"
#include "levin/tasks/training.hpp"

namespace levin::tasks {

/// More rows would make a better start, but not a better end.
inline constexpr std::int64_t kProbeRows = 3000;

struct LinearHead {
  Array weight;  ///< [outputs, width]
  Array bias;    ///< [outputs]

  std::vector<float> logits(const Array& features) const;
  int likeliest(const Array& features) const;

  /// Multiplies its logits.
  void scale(float factor);
};

/// The root mean square of the head's logits for `features`, about each row's mean. It is never 0.
float spread_of(const LinearHead& head, std::span<const Array> features);

/// The head, scaled to have that `spread`.
LinearHead with_spread(LinearHead head, std::span<const Array> features, float spread);

/// Its logits are a `share` of those of `other`, and the rest of those of `head`.
LinearHead mixed(LinearHead head, const LinearHead& other, float share);

/// It gives what a head on the mean would read of each example, as [width]. `start` has no head.
Model frozen_encoder(const models::SavedModel& start);

/// Its output for each example.
std::vector<Array> frozen_features(const models::SavedModel& start, const Dataset& examples,
                                   const TrainingOptions& training);

/// A linear head for a frozen encoder's `features`, one [width] for each of `labels`. For classes (`i32`) it
/// is a logistic regression, for values (`f32`) a ridge regression, and for flags (`f32` [outputs]) a
/// logistic regression on each.
///
/// A class's name may give it a direction among the features: a row of `names` [outputs, width], of length 1
/// or 0. The penalty then pulls the class's weights towards that, as far as the rows bear the names out.
///
/// It is computed on the CPU in 32 bits, so that all workers get the same bytes.
LinearHead fit_linear_head(std::span<const Array> features, std::span<const Array> labels, int outputs,
                           int threads, const std::optional<Array>& names = {});

}  // namespace levin::tasks
