#include <numeric>

#include "graph/free_sizes.hpp"
#include "graph/fused/images.hpp"
#include "graph/keys.hpp"
#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

namespace levin {
namespace {

using graph::refuse_operands;

void check_convolution(std::string_view operation, int rank, const Tensor& x, const Tensor& weight,
                       const Tensor& bias, int groups) {
  if (x.rank() != rank || weight.rank() != rank || groups < 1 || weight.size() == 0 ||
      weight.dim(1) * groups != x.dim(1) || weight.dim(0) % groups != 0) {
    refuse_operands(operation, {x, weight},
                    rank == 3 ? "it needs [n, in, length] and [out, in / groups, length]"
                              : "it needs [n, in, height, width] and [out, in / groups, height, width]");
  }
  if (bias.defined() && bias.shape() != Shape{weight.dim(0)})
    refuse_operands(operation, {weight, bias}, "a weight [out, ...] needs a bias [out]");
}

Tensor plus(const Tensor& y, const Tensor& bias) { return bias.defined() ? y + bias : y; }

Tensor convolve_image(std::string_view operation, const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const ConvolutionOptions& options) {
  const PerAxis size(static_cast<int>(weight.dim(2)), static_cast<int>(weight.dim(3)));
  const graph::Patches patches = graph::patches_of(operation, x, size, options);
  return graph::to_users_order(plus(graph::convolve(graph::to_channels_last(x), weight, patches), bias));
}

// Each token's neighbours in its own example become the rows of an image, which is cut up for the threads.
Tensor convolve_tokens(const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const ConvolutionOptions& options) {
  const auto taps = static_cast<int>(weight.dim(2));
  const int dilation = options.dilation.width;
  if (options.stride.width != 1 || dilation < 1 || 2 * options.padding.width != dilation * (taps - 1)) {
    refuse_operands("conv1d", {x, weight},
                    "along a batch's tokens it must keep the length: use a stride of 1, and a padding of "
                    "dilation x (kernel - 1) / 2");
  }
  const Tensor tokens = transpose(cast(x, DType::f32), {0, 2, 1});
  const std::int64_t count = x.dim(0) * x.dim(2);
  const std::int64_t images = graph::FreeSizes::are_wanted() ? 1 : std::gcd(count, std::int64_t{8});
  std::vector<Tensor> rows(taps);
  for (int tap = 0; tap < taps; ++tap)
    rows[tap] = reshape(shift(tokens, 1, options.padding.width - tap * dilation), {images, 1, -1, x.dim(1)});
  const graph::Unwatched unwatched;
  const graph::Patches patches{
      {taps, static_cast<int>(count / images)}, {taps, 1}, {1, 1}, {}, {1, 1}, options.groups};
  const Tensor y = plus(graph::convolve(concatenate(rows, 1), expand_dims(weight, 3), patches), bias);
  return graph::to_users_order(graph::with_keys_of(tokens, reshape(y, {x.dim(0), x.dim(2), -1})), {0, 2, 1});
}

void check_transposed(std::string_view operation, int rank, const Tensor& x, const Tensor& weight,
                      const Tensor& bias, int groups) {
  if (x.rank() != rank || weight.rank() != rank || groups < 1 || weight.size() == 0 ||
      weight.dim(0) != x.dim(1) || weight.dim(0) % groups != 0) {
    refuse_operands(operation, {x, weight},
                    rank == 3 ? "it needs [n, in, length] and [in, out / groups, length]"
                              : "it needs [n, in, height, width] and [in, out / groups, height, width]");
  }
  if (bias.defined() && bias.shape() != Shape{weight.dim(1) * groups})
    refuse_operands(operation, {weight, bias}, "a weight [in, out / groups, ...] needs a bias [out]");
}

// A transposed convolution is the input's gradient of the convolution that leads from its result to `x`.
Tensor convolve_transposed(std::string_view operation, const Tensor& x, const Tensor& weight,
                           const Tensor& bias, const TransposedConvolutionOptions& options) {
  const PerAxis size(static_cast<int>(weight.dim(2)), static_cast<int>(weight.dim(3)));
  const graph::Patches patches = graph::transposed_patches_of(operation, x, size, options);
  Tensor source = graph::to_channels_last(x);
  for (const int axis : {0, 1}) {
    // An output padding as long as the stride makes room for more patches than `x` has pixels.
    const std::int64_t missing = patches.count(axis) - x.dim(2 + axis);
    if (missing > 0) source = pad(source, 1 + axis, 0, missing);
  }
  const Shape shape{x.dim(0), patches.image[0], patches.image[1], weight.dim(1) * options.groups};
  const Tensor y = graph::make(graph::Op::convolution_input_gradient, {source, cast(weight, DType::f32)},
                               {DType::f32, shape}, {.patches = patches});
  return graph::to_users_order(plus(y, bias));
}

}  // namespace

Tensor conv2d(const TensorArg& x, const Tensor& weight, const Tensor& bias,
              const ConvolutionOptions& options) {
  const graph::At at(x);
  check_convolution("conv2d", 4, x, weight, bias, options.groups);
  return graph::note_layer("Conv2d", weight, convolve_image("conv2d", x, weight, bias, options));
}

Tensor conv1d(const TensorArg& x, const Tensor& weight, const Tensor& bias,
              const ConvolutionOptions& options) {
  const graph::At at(x);
  check_convolution("conv1d", 3, x, weight, bias, options.groups);
  const ConvolutionOptions flat = graph::along_width("conv1d", options);
  if (graph::segments_along(x, 2).defined())
    return graph::note_layer("Conv1d", weight, convolve_tokens(x, weight, bias, flat));
  const Tensor y = convolve_image("conv1d", expand_dims(x, 2), expand_dims(weight, 2), bias, flat);
  return graph::note_layer("Conv1d", weight, flatten(y, 2));
}

Tensor conv_transpose2d(const TensorArg& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  const graph::At at(x);
  check_transposed("conv_transpose2d", 4, x, weight, bias, options.groups);
  return graph::note_layer("ConvTranspose2d", weight,
                           convolve_transposed("conv_transpose2d", x, weight, bias, options));
}

Tensor conv_transpose1d(const TensorArg& x, const Tensor& weight, const Tensor& bias,
                        const TransposedConvolutionOptions& options) {
  const graph::At at(x);
  check_transposed("conv_transpose1d", 3, x, weight, bias, options.groups);
  if (graph::segments_along(x, 2).defined()) {
    refuse_operands("conv_transpose1d", {x, weight},
                    "a batch's tokens must keep their number: use conv1d, or put the sequences in `values`");
  }
  const Tensor y = convolve_transposed("conv_transpose1d", expand_dims(x, 2), expand_dims(weight, 2), bias,
                                       graph::along_width("conv_transpose1d", options));
  return graph::note_layer("ConvTranspose1d", weight, flatten(y, 2));
}

namespace graph {
namespace {

// The three operations are products of these matrices, one for each group.

// [groups, n * patches, in / groups * elements of a patch]
Tensor columns_of(const Tensor& x, const Patches& patches) {
  const Tensor all = unfold(x, patches, 0);
  const std::int64_t rows = all.dim(0) * all.dim(1);
  const Tensor grouped = reshape(all, {rows, all.dim(2), patches.groups, -1});
  return reshape(transpose(grouped, {2, 0, 3, 1}), {patches.groups, rows, -1});
}

// [groups, out / groups, in / groups * elements of a patch]
Tensor filters_of(const Tensor& weight, int groups) {
  return reshape(weight, {groups, weight.dim(0) / groups, -1});
}

// [groups, n * patches, out / groups]
Tensor outputs_of(const Tensor& y, int groups) {
  return transpose(reshape(y, {-1, groups, y.dim(3) / groups}), {1, 0, 2});
}

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Patches& patches = attributes.patches;
  const Tensor y =
      product(columns_of(operands[0], patches), filters_of(operands[1], patches.groups), false, true);
  return {reshape(transpose(y, {1, 0, 2}), patched_shape(operands[0], patches, operands[1].dim(0)))};
}

std::vector<Tensor> to_input(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Patches& patches = attributes.patches;
  const Tensor& dy = operands[0];
  const std::int64_t elements = std::int64_t{patches.size[0]} * patches.size[1];
  const Tensor columns =
      product(outputs_of(dy, patches.groups), filters_of(operands[1], patches.groups), false, false);
  const Tensor by_element =
      transpose(reshape(columns, {patches.groups, columns.dim(1), -1, elements}), {1, 3, 0, 2});
  return {fold(reshape(by_element, {dy.dim(0), dy.dim(1) * dy.dim(2), elements, -1}), patches)};
}

std::vector<Tensor> to_weight(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Patches& patches = attributes.patches;
  const Tensor filters =
      product(outputs_of(operands[1], patches.groups), columns_of(operands[0], patches), true, false);
  return {reshape(filters, {operands[1].dim(3), -1, patches.size[0], patches.size[1]})};
}

Tensor gradient(const Backward& b) {
  const Type type{DType::f32, b.x.shape()};
  return b.index == 0 ? make(Op::convolution_input_gradient, {b.dy, b.operand(1)}, type, b.node.attributes)
                      : make(Op::convolution_weight_gradient, {b.operand(0), b.dy}, type, b.node.attributes);
}

Tensor transposed_gradient(const Backward& b) {
  const Type type{DType::f32, b.x.shape()};
  return b.index == 0 ? make(Op::convolution, {b.dy, b.operand(1)}, type, b.node.attributes)
                      : make(Op::convolution_weight_gradient, {b.dy, b.operand(0)}, type, b.node.attributes);
}

// Each output takes one filter.
std::int64_t flops(const Node& node) {
  const Shape& result = node.results[0].shape;
  const Shape& weight = node.op == Op::convolution_weight_gradient ? result : node.operands[1].shape();
  const Shape& outputs = node.op == Op::convolution
                             ? result
                             : node.operands[node.op == Op::convolution_input_gradient ? 0 : 1].shape();
  return 2 * element_count(outputs) * (element_count(weight) / weight[0]);
}

}  // namespace

Tensor convolve(const Tensor& x, const Tensor& weight, const Patches& patches) {
  return make(Op::convolution, {x, cast(weight, DType::f32)},
              {DType::f32, patched_shape(x, patches, weight.dim(0))}, {.patches = patches});
}

OpRules convolution_rules() {
  return {.gradient = gradient,
          .keys = image_keys,
          .decompose = forward,
          .product_operands = {0, 1},
          .flops = flops};
}

OpRules convolution_input_gradient_rules() {
  return {.gradient = transposed_gradient,
          .keys = image_keys,
          .decompose = to_input,
          .product_operands = {0, 1},
          .flops = flops};
}

OpRules convolution_weight_gradient_rules() { return added_later(to_weight, {0, 1}, flops); }

}  // namespace graph
}  // namespace levin
