#pragma once

#include <cstdint>
#include <vector>

#include "levin/tensor.hpp"

#pragma GCC visibility push(default)

/// Operations on tensors. Each runs on every accelerator, and has a gradient where one exists.
///
/// Operands broadcast as in NumPy. Mixed types become the later of `boolean`, `i32`, `u32` and `f32`.
/// Integer arithmetic wraps. A wrong shape or type throws `InputError`, naming the operation and the shapes.
namespace levin {

// Making tensors

Tensor constant(Array values);
Tensor full(Shape shape, double value, DType dtype = DType::f32);
/// 0, 1, ..., count - 1 as `i32`.
Tensor arange(std::int64_t count);

// Element by element

Tensor operator-(const Tensor& x);
Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
/// Always in `f32`.
Tensor operator/(const Tensor& a, const Tensor& b);
/// At a tie, the gradient goes to `b`.
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor clamp(const Tensor& x, const Tensor& low, const Tensor& high);

Tensor abs(const Tensor& x);
Tensor square(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor erf(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor relu(const Tensor& x);
/// The exact one, with `erf`.
Tensor gelu(const Tensor& x);

Tensor equal(const Tensor& a, const Tensor& b);
Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor operator>(const Tensor& a, const Tensor& b);
Tensor operator>=(const Tensor& a, const Tensor& b);
Tensor is_finite(const Tensor& x);
/// Logical on booleans, bitwise on integers.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);
Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false);

/// Rounds to nearest even for `bf16`, and toward zero for integers.
Tensor cast(const Tensor& x, DType dtype);
Tensor stop_gradient(const Tensor& x);

// Shapes

/// One size may be -1, for whatever is left.
Tensor reshape(const Tensor& x, Shape shape);
Tensor expand_dims(const Tensor& x, int axis);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Axis `i` of the result is axis `order[i]` of `x`.
Tensor transpose(const Tensor& x, std::vector<int> order);
/// The part [start, stop) along one axis.
Tensor slice(const Tensor& x, int axis, std::int64_t start, std::int64_t stop);
Tensor concatenate(const std::vector<Tensor>& parts, int axis);
/// Rows of `table` [n, ...] by `i32` indices [k...], as [k..., ...]. An index outside [0, n) is clamped.
Tensor take(const Tensor& table, const Tensor& indices);
/// `base` [n, ...] with each row of `rows` [k..., ...] added at its index [k...], clamped likewise.
Tensor scatter_add(const Tensor& base, const Tensor& indices, const Tensor& rows);

// Reductions. The axis is dropped.

/// Of all elements, the padding of a batch included.
Tensor sum(const Tensor& x);
Tensor sum(const Tensor& x, int axis);
Tensor sum_of_squares(const Tensor& x);
Tensor mean(const Tensor& x, int axis);
Tensor max(const Tensor& x, int axis);
/// The first of the largest, as `i32`.
Tensor argmax(const Tensor& x, int axis = -1);
Tensor logsumexp(const Tensor& x, int axis = -1);

// Neural networks. The products here take their inputs in the type that the run's precision gives them.

Tensor softmax(const Tensor& x, int axis = -1);
Tensor log_softmax(const Tensor& x, int axis = -1);

/// [..., m, k] by [..., k, n]. The leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

/// `x` [..., in] by `weight` [out, in], plus `bias` [out] if there is one.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

/// Over the last axis.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon);

/// Zeroes elements at `rate` and scales up the rest. The mask is a function of `seed` (a `u32` scalar) and of
/// the example or token that an element comes from, so it does not depend on how a batch is packed or split.
Tensor dropout(const Tensor& x, double rate, const Tensor& seed);

struct AttentionOptions {
  int heads = 1;
  /// `i32` [rows, length]. A token attends to those with its id, which must be one unbroken run in the row.
  /// Id 0 is padding, and gives zeros. If left out, each row is one sequence.
  Tensor segments;
  bool causal = false;
  /// Dropout on the probabilities, which needs a seed as `dropout` does.
  double dropout = 0;
  Tensor seed;
  /// If above 0, a token attends only to those at most this far from it, and pays only for those.
  int window = 0;
  /// [heads, 2 * reach + 1], added to the scores. Column `reach + d` is for a key `d` places after its query,
  /// and the outermost columns also serve all that are farther.
  Tensor bias;
  /// If above 0, queries and keys are turned by their positions (RoPE), with wavelengths up to this base.
  /// Element `i` of a head's first half turns with element `i` of its second.
  double rotary_base = 0;
  /// For that: `i32` [rows, length]. If left out, they count along each row.
  Tensor positions;
};

/// Scaled dot-product self-attention. The operands and the result are [rows, length, heads * head width].
Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options);

/// The loss [...] of `logits` [..., classes] at `i32` labels [...]. A label outside [0, classes) gives zero.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

struct LossAndPrediction {
  Tensor loss;
  Tensor prediction;
};

/// `cross_entropy` and `argmax` of `linear(x, weight, bias)`. Much faster than the three for a vocabulary.
LossAndPrediction linear_cross_entropy(const Tensor& x, const Tensor& weight, const Tensor& bias,
                                       const Tensor& labels);

}  // namespace levin

#pragma GCC visibility pop
