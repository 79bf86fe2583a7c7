#pragma once

#include <span>
#include <string>
#include <vector>

#include "train/step/compiled_model.hpp"
#include "train/step/draft.hpp"

namespace levin::train {

struct TrainedParameter {
  Weight weight;
  bool is_hidden = false;  ///< As in `Update`.
};

/// Throws `InputError` for a setting that is out of range.
void check_settings(const UpdateOptions& options);

/// Ends a training program. It clips `gradients`, of which there is one for each of `trained`, and applies
/// the optimizer, unless the loss or the norm is not finite. The outputs are the totals, the norm, the first
/// step that was skipped, and the loss scale if there is one.
void add_update(Draft& draft, const StepSettings& settings, std::span<const TrainedParameter> trained,
                std::vector<Tensor> gradients, const Tensor& own_totals);

}  // namespace levin::train
