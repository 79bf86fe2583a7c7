#pragma once

#include "levin/tensor.hpp"

#pragma GCC visibility push(default)

/// Random draws inside a model. `seed` is a `u32` scalar, such as `step.seed(scope / "noise")`. As with
/// `dropout`, a draw is a function of the seed and of the example or token that an element comes from, so it
/// does not depend on how a batch is packed or split. No gradient flows through a draw.
namespace levin {

/// `f32` in the shape of `x`, whose values are not read. `Batch::zeros` gives an `x` with a row for each
/// example. The first lies strictly between 0 and 1, and the second has a mean of 0 and a deviation of 1.
Tensor uniform_like(const TensorArg& x, const Tensor& seed);
Tensor normal_like(const TensorArg& x, const Tensor& seed);

/// Booleans, each of which is true with its own probability.
Tensor bernoulli(const TensorArg& probabilities, const Tensor& seed);

/// An `i32` class [...] for each row of `logits` [..., classes], with the probabilities of their softmax.
Tensor categorical(const TensorArg& logits, const Tensor& seed);

}  // namespace levin

#pragma GCC visibility pop
