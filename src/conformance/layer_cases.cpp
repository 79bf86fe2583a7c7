// The cases of convolution, pooling and recurrence.

#include <fmt/core.h>

#include "conformance/cases.hpp"
#include "graph/internal_ops.hpp"
#include "graph/node.hpp"

namespace levin::conformance {
namespace {

using In = const Tensors&;

Case convolution_case(const Shape& image, const Shape& weight, const ConvolutionOptions& options) {
  return {fmt::format("conv2d {} by {} stride={} padding={} dilation={}", to_string(image), to_string(weight),
                      options.stride.width, options.padding.width, options.dilation.width),
          {uniform(image, 1), uniform(weight, 2), uniform({weight[0]}, 3)},
          [=](In x) -> Tensors { return {conv2d(x[0], x[1], x[2], options)}; }};
}

Case transposed_case(const Shape& image, const Shape& weight, const TransposedConvolutionOptions& options) {
  return {fmt::format("conv_transpose2d {} by {}", to_string(image), to_string(weight)),
          {uniform(image, 1), uniform(weight, 2), uniform({weight[1] * options.groups}, 3)},
          [=](In x) -> Tensors { return {conv_transpose2d(x[0], x[1], x[2], options)}; }};
}

Case pooling_case(const Shape& image, PerAxis window, const PoolOptions& options) {
  return {fmt::format("pooling {} by {}", to_string(image), window.width),
          {uniform(image, 1)},
          [=](In x) -> Tensors {
            return {max_pool2d(x[0], window, options), avg_pool2d(x[0], window, options)};
          }};
}

// With what may lie between two convolutions, and so with all that `keep_channels_last` does.
Case network_case() {
  return {"convolutions in a row",
          {uniform({2, 2, 4, 5}, 1), uniform({2, 2, 3, 3}, 2), uniform({2, 1, 1}, 3), uniform({3, 4, 2}, 4)},
          [](In x) -> Tensors {
            const Tensor first = conv2d(x[0], x[1], {}, {.padding = 1});
            const Tensor joined = concatenate({tanh(first * x[2] + x[0]), dropout(first, 0.3, 7U)}, 1);
            const Tensor pooled = max_pool2d(relu(pad(joined, 3, 1, 0)), 2);
            const Tensor line = gelu(conv1d(mean(pooled, 2), x[3], {}, {.padding = 1}));
            return {flatten(pooled), max_pool1d(line, 2), max(slice(first, 2, 1, 3), 1)};
          }};
}

Case lstm_case(const std::vector<int>& segments, std::int64_t rows, std::int64_t width) {
  const std::int64_t length = std::ssize(segments) / rows;
  return {fmt::format("lstm {}x{}x{}", rows, length, width),
          {uniform({rows, length, 4 * width}, 1, -2, 2), uniform({4 * width, width}, 2, -0.5F, 0.5F),
           Array(segments, {rows, length}), uniform({rows, length, 2 * width}, 3)},
          [](In x) -> Tensors {
            return {graph::lstm(x[0], x[1], x[2], x[3], false), graph::lstm(x[0], x[1], x[2], x[3], true)};
          }};
}

Case order_case(std::int64_t rows, std::int64_t width, std::int64_t count) {
  return {
      fmt::format("top {} of {}x{}", count, rows, width), {uniform({rows, width}, 1)}, [=](In x) -> Tensors {
        const auto [values, indices] = top_k(x[0], count);
        return {values, indices, top_k(x[0] > 0.0, count).indices, cumsum(x[0], 1), shift(x[0], 0, -1)};
      }};
}

// As batch norm has them: short rows that repeat, a mask for many of them, and sums of products down the
// rows.
Case channels_case(std::int64_t images, std::int64_t pixels, std::int64_t channels) {
  return {fmt::format("channels {}x{}x{}", images, pixels, channels),
          {uniform({images, pixels, channels}, 1), uniform({channels}, 2), uniform({images, 1, 1}, 3)},
          [](In x) -> Tensors {
            const Tensor masked = where(x[2] > -0.5, x[0] - x[1], 0.0);
            return {sum(masked * x[0], 1), sum(square(reshape(masked, {-1, x[1].size()})), 0), masked * x[1],
                    cast(cast(broadcast_to(x[1], x[0].shape()), DType::bf16), DType::f32) > 0.1};
          }};
}

}  // namespace

std::vector<Case> small_layer_cases() {
  return {convolution_case({2, 4, 5, 4}, {2, 2, 2, 3},
                           {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2}),
          transposed_case(
              {2, 4, 2, 3}, {4, 1, 2, 3},
              {.stride = {2, 1}, .padding = {0, 1}, .output_padding = 1, .dilation = {1, 2}, .groups = 2}),
          pooling_case({1, 2, 4, 5}, 3, {.stride = 2, .padding = 1}),
          network_case(),
          lstm_case({1, 1, 1, 2, 2, 3, 3, 0}, 2, 2),
          order_case(2, 5, 3)};
}

std::vector<Case> convolution_cases() {
  return {convolution_case({1, 1, 1, 1}, {1, 1, 1, 1}, {}),
          convolution_case({5, 1, 9, 8}, {18, 1, 3, 3}, {.padding = 1}),
          convolution_case({4, 3, 11, 10}, {5, 3, 7, 7}, {.stride = 2, .padding = 3}),
          convolution_case({2, 17, 6, 6}, {19, 17, 1, 1}, {.stride = 2}),
          convolution_case({3, 16, 5, 4}, {32, 16, 3, 2}, {.stride = 3, .padding = {0, 3}}),
          convolution_case({2, 18, 5, 5}, {18, 1, 3, 3}, {.padding = 2, .dilation = 2, .groups = 18}),
          transposed_case({3, 17, 4, 5}, {17, 6, 4, 4}, {.stride = 2, .padding = 1})};
}

std::vector<Case> layer_cases() {
  std::vector<Case> cases = convolution_cases();
  std::vector<int> many(150);  // More sequences than a task takes.
  for (int token = 0; token < std::ssize(many); ++token) many[token] = token % 75 * 4 / 5;
  cases.insert(cases.end(), {pooling_case({3, 19, 7, 6}, 2, {}),
                             pooling_case({2, 32, 5, 5}, {3, 2}, {.stride = 1, .padding = 1}), network_case(),
                             lstm_case({1}, 1, 1), lstm_case({1, 1, 1, 1, 1, 0, 0, 0, 0, 0}, 2, 35),
                             lstm_case(many, 25, 3), channels_case(3, 70, 32), channels_case(5, 9, 64),
                             channels_case(2, 300, 5), order_case(1, 1, 1), order_case(7, 70, 9)});
  return cases;
}

}  // namespace levin::conformance
