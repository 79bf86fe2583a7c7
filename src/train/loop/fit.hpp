#pragma once

#include <stop_token>

#include "levin/trainer.hpp"
#include "train/loop/settings.hpp"

namespace levin::train {

/// One call of `Trainer::fit`.
Result fit(const Model& model, const FitInputs& inputs, const std::stop_token& stop);

}  // namespace levin::train
