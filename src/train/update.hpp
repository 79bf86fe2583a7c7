#pragma once

#include <span>
#include <vector>

#include "train/draft.hpp"
#include "train/runner.hpp"

namespace levin::train {

/// Throws `InputError` for a setting that is out of range.
void check_settings(const UpdateOptions& options);

/// Ends a training program. It sums one replica's `gradients` and totals over all, clips, and applies the
/// optimizer, unless the loss or the norm is not finite. There is a gradient for each of `trained`.
void add_update(Draft& draft, const RunnerSettings& settings, std::span<const ParameterInfo> trained,
                std::vector<Tensor> gradients, const Tensor& own_totals);

}  // namespace levin::train
