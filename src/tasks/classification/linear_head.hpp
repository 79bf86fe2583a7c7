#pragma once

#include <span>

#include "levin/parameters.hpp"

namespace levin::tasks {

struct LinearHead {
  Array weight;  ///< [outputs, width]
  Array bias;    ///< [outputs]
};

/// A linear head for a frozen encoder's `features`, one [width] for each of `labels`. For classes (`i32`) it
/// is a logistic regression, for values (`f32`) a ridge regression, and for flags (`f32` [outputs]) a
/// logistic regression on each.
///
/// It is computed on the CPU in 32 bits, so that all workers get the same bytes.
LinearHead fit_linear_head(std::span<const Array> features, std::span<const Array> labels, int outputs,
                           int threads);

}  // namespace levin::tasks
