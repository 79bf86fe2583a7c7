#include <limits>

#include "graph/fused/images.hpp"
#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

namespace levin {
namespace {

enum class Pooling : std::uint8_t { max, average };

Tensor pool(std::string_view operation, Pooling kind, const Tensor& x, PerAxis window,
            const ConvolutionOptions& options) {
  graph::Patches patches = graph::patches_of(operation, x, window, options);
  if (2 * options.padding.height > window.height || 2 * options.padding.width > window.width)
    graph::refuse_operands(operation, {x}, "the padding must be at most half of the window");
  const Tensor image = graph::to_channels_last(x);
  const std::int64_t channels = x.dim(1);
  if (kind == Pooling::max) {
    return graph::to_users_order(graph::make(graph::Op::max_pool, {image},
                                             {DType::f32, graph::patched_shape(image, patches, channels)},
                                             {.patches = patches}));
  }
  // A sum is a convolution of each channel by itself. Ones stay exact in any precision.
  patches.groups = static_cast<int>(channels);
  const Tensor sums = graph::convolve(image, full({channels, 1, window.height, window.width}, 1), patches);
  return graph::to_users_order(sums * (1.0 / window.height / window.width));
}

Tensor pool_image(std::string_view operation, Pooling kind, const TensorArg& x, PerAxis window,
                  const PoolOptions& options) {
  const graph::At at(x);
  if (x.rank() != 4) graph::refuse_operands(operation, {x}, "it needs [n, channels, height, width]");
  return pool(operation, kind, x, window, {options.stride.value_or(window), options.padding});
}

Tensor pool_sequence(std::string_view operation, Pooling kind, const TensorArg& x, int window,
                     const PoolOptions& options) {
  const graph::At at(x);
  if (x.rank() != 3) graph::refuse_operands(operation, {x}, "it needs [n, channels, length]");
  if (graph::segments_along(x, 2).defined()) {
    graph::refuse_operands(
        operation, {x},
        "a row of a batch's tokens holds several examples: use Batch::mean_over_tokens, or shift");
  }
  const ConvolutionOptions flat =
      graph::along_width(operation, ConvolutionOptions{options.stride.value_or(window), options.padding});
  return flatten(pool(operation, kind, expand_dims(x, 2), {1, window}, flat), 2);
}

}  // namespace

Tensor max_pool2d(const TensorArg& x, PerAxis window, const PoolOptions& options) {
  return pool_image("max_pool2d", Pooling::max, x, window, options);
}

Tensor avg_pool2d(const TensorArg& x, PerAxis window, const PoolOptions& options) {
  return pool_image("avg_pool2d", Pooling::average, x, window, options);
}

Tensor max_pool1d(const TensorArg& x, int window, const PoolOptions& options) {
  return pool_sequence("max_pool1d", Pooling::max, x, window, options);
}

Tensor avg_pool1d(const TensorArg& x, int window, const PoolOptions& options) {
  return pool_sequence("avg_pool1d", Pooling::average, x, window, options);
}

namespace graph {
namespace {

Tensor windows_of(const Tensor& x, const Patches& patches) {
  return unfold(x, patches, -std::numeric_limits<double>::infinity());
}

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Tensor& x = operands[0];
  return {reshape(max(windows_of(x, attributes.patches), 2), patched_shape(x, attributes.patches, x.dim(3)))};
}

std::vector<Tensor> backward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Tensor windows = windows_of(operands[0], attributes.patches);
  const Tensor is_peak = equal(indices_along(windows.shape(), 2), expand_dims(argmax(windows, 2), 2));
  return {
      fold(where(is_peak, reshape(operands[2], resized(windows.shape(), 2, 1)), 0.0), attributes.patches)};
}

Tensor gradient(const Backward& b) {
  return make(Op::max_pool_gradient, {b.x, b.y, b.dy}, type_of(b.x), b.node.attributes);
}

}  // namespace

OpRules max_pool_rules() { return {.gradient = gradient, .keys = image_keys, .decompose = forward}; }
OpRules max_pool_gradient_rules() { return added_later(backward); }

}  // namespace graph
}  // namespace levin
