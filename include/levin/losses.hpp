#pragma once

#include "levin/ops.hpp"

#pragma GCC visibility push(default)

/// The usual losses beside `cross_entropy`, under PyTorch's names. Each gives a loss for each element or row,
/// for `mean` to reduce. Predictions and targets must have one shape: [n, 1] against [n] would be n x n
/// losses.
namespace levin {

Tensor mse_loss(const TensorArg& predictions, const Tensor& targets);
Tensor l1_loss(const TensorArg& predictions, const Tensor& targets);

/// Half the square up to a difference of `delta`, and straight beyond.
Tensor huber_loss(const TensorArg& predictions, const Tensor& targets, double delta = 1);

/// `targets` are from 0 to 1.
Tensor binary_cross_entropy_with_logits(const TensorArg& logits, const Tensor& targets);

/// Labels are as `cross_entropy` takes them.
Tensor nll_loss(const TensorArg& log_probabilities, const Tensor& labels);

/// `cross_entropy` against a target that spreads the share `smoothing` evenly over all classes.
Tensor smoothed_cross_entropy(const TensorArg& logits, const Tensor& labels, double smoothing);

/// The divergence [...] of `log_probabilities` [..., classes] from the probabilities `targets`.
Tensor kl_div(const TensorArg& log_probabilities, const Tensor& targets);

/// Along the last axis.
Tensor cosine_similarity(const TensorArg& a, const Tensor& b);

}  // namespace levin

#pragma GCC visibility pop
