#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "levin/tensor.hpp"

#pragma GCC visibility push(default)

/// Operations on tensors. Each runs on every accelerator, and has a gradient where one exists.
///
/// Operands broadcast as in NumPy. Mixed types become the later of `boolean`, `i32`, `u32` and `f32`.
/// Integer arithmetic wraps. A wrong shape or type throws `InputError`, naming the operation, the shapes, the
/// parameter and the line of the call.
///
/// Sums, means, maxima, softmaxes and products along an axis of the batch leave its padding out. A model
/// whose result still depends on how its batch is packed, padded or split is refused when it first runs.
namespace levin {

// Making tensors

Tensor constant(Array values);
Tensor full(Shape shape, double value, DType dtype = DType::f32);
/// 0, 1, ..., count - 1 as `i32`.
Tensor arange(std::int64_t count);

// Element by element

Tensor operator-(const Tensor& x);
Tensor operator+(const TensorArg& a, const TensorArg& b);
Tensor operator-(const TensorArg& a, const TensorArg& b);
Tensor operator*(const TensorArg& a, const TensorArg& b);
/// Always in `f32`.
Tensor operator/(const TensorArg& a, const TensorArg& b);
/// At a tie, the gradient goes to `b`.
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);
Tensor clamp(const TensorArg& x, const Tensor& low, const Tensor& high);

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
Tensor silu(const TensorArg& x);
Tensor softplus(const TensorArg& x);
Tensor leaky_relu(const TensorArg& x, double slope = 0.01);

Tensor equal(const Tensor& a, const Tensor& b);
Tensor operator<(const TensorArg& a, const TensorArg& b);
Tensor operator<=(const TensorArg& a, const TensorArg& b);
Tensor operator>(const TensorArg& a, const TensorArg& b);
Tensor operator>=(const TensorArg& a, const TensorArg& b);
Tensor is_finite(const Tensor& x);
/// Logical on booleans, bitwise on integers.
Tensor operator&(const TensorArg& a, const TensorArg& b);
Tensor operator|(const TensorArg& a, const TensorArg& b);
Tensor operator^(const TensorArg& a, const TensorArg& b);
Tensor logical_not(const Tensor& x);
Tensor where(const TensorArg& condition, const Tensor& if_true, const Tensor& if_false);

/// Rounds to nearest even for `bf16` and `f16`, and toward zero for integers.
Tensor cast(const Tensor& x, DType dtype);
Tensor stop_gradient(const Tensor& x);

/// Gives `x`, which `inspect_model` then reports under this name. It costs a run nothing.
Tensor watch(std::string_view name, const TensorArg& x);

// Shapes

/// One size may be -1, for whatever is left.
Tensor reshape(const TensorArg& x, Shape shape);
Tensor expand_dims(const TensorArg& x, int axis);
Tensor broadcast_to(const TensorArg& x, const Shape& shape);
/// Axis `i` of the result is axis `order[i]` of `x`.
Tensor transpose(const TensorArg& x, std::vector<int> order);
/// The part [start, stop) along one axis.
Tensor slice(const TensorArg& x, int axis, std::int64_t start, std::int64_t stop);
Tensor concatenate(const std::vector<Tensor>& parts, AxisArg along);
/// Merges the axes from `first` on.
Tensor flatten(const TensorArg& x, int first = 1);
/// With `before` and `after` more elements along one axis.
Tensor pad(const TensorArg& x, int axis, std::int64_t before, std::int64_t after, double value = 0);
/// Moves the elements `places` further along an axis, or back, and fills up with zeros. Along the tokens of a
/// batch, each example moves by itself.
Tensor shift(const TensorArg& x, int axis, std::int64_t places);
/// `f32` [..., classes] from `i32` labels [...].
Tensor one_hot(const TensorArg& labels, std::int64_t classes);
/// Rows of `table` [n, ...] by `i32` indices [k...], as [k..., ...]. An index outside [0, n) is clamped, but
/// where a field of the batch picks from a parameter, a run refuses it.
Tensor take(const TensorArg& table, const Tensor& indices);
/// `base` [n, ...] with each row of `rows` [k..., ...] added at its index [k...], clamped likewise.
Tensor scatter_add(const TensorArg& base, const Tensor& indices, const Tensor& rows);
/// From each row of `x` [..., n], the elements at that row's `indices` [..., k], clamped likewise.
Tensor take_along_rows(const TensorArg& x, const Tensor& indices);

// Reductions. The axis is dropped.

/// Of all elements.
Tensor sum(const Tensor& x);
Tensor sum(const TensorArg& x, int axis);
Tensor sum_of_squares(const Tensor& x);
Tensor mean(const TensorArg& x, int axis);
Tensor max(const TensorArg& x, int axis);
Tensor min(const TensorArg& x, int axis);
/// The first of the largest, as `i32`.
Tensor argmax(const Tensor& x, int axis = -1);
Tensor logsumexp(const Tensor& x, int axis = -1);

/// The running sum, in the shape of `x`. Along the tokens of a batch, it starts anew with each example.
Tensor cumsum(const TensorArg& x, int axis);

struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// The `k` largest along the last axis, from the largest down. Of equal ones the first comes first.
ValuesAndIndices top_k(const TensorArg& x, std::int64_t k);

// Neural networks. The products here take their inputs in the type that the run's precision gives them.

Tensor softmax(const Tensor& x, int axis = -1);
Tensor log_softmax(const Tensor& x, int axis = -1);

/// [..., m, k] by [..., k, n]. The leading axes broadcast.
Tensor matmul(const TensorArg& a, const Tensor& b);

/// `x` [..., in] by `weight` [out, in], plus `bias` [out] if there is one.
Tensor linear(const TensorArg& x, const Tensor& weight, const Tensor& bias = {});

/// Over the last axis.
Tensor layer_norm(const TensorArg& x, const Tensor& weight, const Tensor& bias, double epsilon);

/// Zeroes elements at `rate` and scales up the rest. The mask is a function of `seed` (a `u32` scalar) and of
/// the example or token that an element comes from, so it does not depend on how a batch is packed or split.
Tensor dropout(const Tensor& x, double rate, const Tensor& seed);

struct AttentionOptions {
  int heads = 1;
  /// `i32` [rows, length]. A token attends to those with its id, which must be one unbroken run in the row.
  /// Id 0 is padding, and gives zeros. If left out, they are the batch's for its tokens, and else each row is
  /// one sequence.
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
Tensor attention(const TensorArg& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options);

/// One number for both axes of an image, or {height, width}.
struct PerAxis {
  PerAxis(int both) : height(both), width(both) {}  // NOLINT(google-explicit-constructor)
  PerAxis(int height, int width) : height(height), width(width) {}

  int height;
  int width;
};

struct ConvolutionOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;  ///< Zeros on each side.
  PerAxis dilation = 1;
  int groups = 1;
};

/// `x` [n, in, height, width] by `weight` [out, in / groups, height, width], plus `bias` [out] if there is
/// one.
Tensor conv2d(const TensorArg& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions& options = {});

/// `x` [n, in, length] by `weight` [out, in / groups, length]. Along the tokens of a batch it must keep the
/// length, and each example is padded by itself.
Tensor conv1d(const TensorArg& x, const Tensor& weight, const Tensor& bias = {},
              const ConvolutionOptions& options = {});

struct TransposedConvolutionOptions {
  PerAxis stride = 1;
  PerAxis padding = 0;         ///< Is cut off each side of the result.
  PerAxis output_padding = 0;  ///< Is added to the result's end. It must be below the stride or the dilation.
  PerAxis dilation = 1;
  int groups = 1;
};

/// `x` [n, in, height, width] by `weight` [in, out / groups, height, width], plus `bias` [out] if there is
/// one. A size s becomes (s - 1) * stride - 2 * padding + dilation * (kernel - 1) + output_padding + 1.
Tensor conv_transpose2d(const TensorArg& x, const Tensor& weight, const Tensor& bias = {},
                        const TransposedConvolutionOptions& options = {});

/// `x` [n, in, length] by `weight` [in, out / groups, length]. It cannot work along the tokens of a batch.
Tensor conv_transpose1d(const TensorArg& x, const Tensor& weight, const Tensor& bias = {},
                        const TransposedConvolutionOptions& options = {});

struct PoolOptions {
  std::optional<PerAxis> stride;  ///< Unless set, the window's size.
  PerAxis padding = 0;            ///< On each side. It counts as zeros in an average.
};

/// Over the last axes of [n, channels, height, width], or of [n, channels, length].
Tensor max_pool2d(const TensorArg& x, PerAxis window, const PoolOptions& options = {});
Tensor avg_pool2d(const TensorArg& x, PerAxis window, const PoolOptions& options = {});
Tensor max_pool1d(const TensorArg& x, int window, const PoolOptions& options = {});
Tensor avg_pool1d(const TensorArg& x, int window, const PoolOptions& options = {});

/// The label of what is not to be learnt. Its loss is zero, and means leave it out.
inline constexpr std::int32_t kIgnoredLabel = -100;

/// The loss [...] of `logits` [..., classes] at `i32` labels [...]. Any other label outside [0, classes)
/// gives zero too, but a run refuses it unless the model gives it no weight.
Tensor cross_entropy(const Tensor& logits, const Tensor& labels);

struct LossAndPrediction {
  Tensor loss;
  Tensor prediction;
};

/// `cross_entropy` and `argmax` of `linear(x, weight, bias)`. Much faster than the three for a vocabulary.
LossAndPrediction linear_cross_entropy(const TensorArg& x, const Tensor& weight, const Tensor& bias,
                                       const Tensor& labels);

}  // namespace levin

#pragma GCC visibility pop
