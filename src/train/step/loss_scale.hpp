#pragma once

#include "train/step/draft.hpp"

/// Gradients would vanish in `f16`, so the loss is scaled up for the backward pass (Micikevicius and others,
/// 2018). The scale is a part of the optimizer's state, and so lasts as long as that does.
namespace levin::train {

/// An `f32` power of two.
Tensor loss_scale(Draft& draft);

/// Halves the scale if the gradients overflowed, and doubles it after many updates in a row. Gives whether it
/// was halved: at a scale of 1, the fault is the model's.
Tensor adjust_loss_scale(Draft& draft, const Tensor& overflowed, const Tensor& is_sound);

}  // namespace levin::train
