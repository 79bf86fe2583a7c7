#pragma once

#include <span>

#include "levin/parameters.hpp"

namespace levin::tasks {

struct LinearHead {
  Array weight;  ///< [outputs, width]
  Array bias;    ///< [outputs]
};

/// A linear head for a frozen encoder's `features`, one [width] for each of `targets`: a logistic regression,
/// or with one output a ridge regression.
///
/// It is computed on the CPU in 32 bits, so that all workers get the same bytes.
LinearHead fit_linear_head(std::span<const Array> features, std::span<const double> targets, int outputs,
                           int threads);

}  // namespace levin::tasks
