#include "graph/fused/images.hpp"

#include <fmt/core.h>

#include "core/fail.hpp"
#include "graph/internal_ops.hpp"

namespace levin::graph {
namespace {

// [patches, elements]: the pixel of each, or the number of pixels for one beyond the edges.
Tensor pixels_of(const Patches& patches) {
  const auto along = [&](int axis) {
    const Shape shape =
        resized(resized(Shape(4, 1), axis, patches.count(axis)), 2 + axis, patches.size[axis]);
    return indices_along(shape, axis) * patches.stride[axis] - patches.padding[axis] +
           indices_along(shape, 2 + axis) * patches.dilation[axis];
  };
  const Tensor row = along(0);
  const Tensor column = along(1);
  const auto [height, width] = patches.image;
  const Tensor inside = (row >= 0) & (row < height) & (column >= 0) & (column < width);
  return reshape(where(inside, row * width + column, height * width),
                 {-1, patches.size[0] * patches.size[1]});
}

}  // namespace

Tensor to_users_order(const Tensor& x, std::vector<int> order) {
  const Type type = type_of(transpose(x, order));
  return make(Op::transpose, {x}, type, {.name = "to the user's order", .order = std::move(order)});
}

Patches patches_of(std::string_view operation, const Tensor& image, PerAxis size,
                   const ConvolutionOptions& options) {
  constexpr int kLargest = 1 << 14;
  const auto pair = [&](const PerAxis& value, std::string_view name, int least) {
    for (const int own : {value.height, value.width}) {
      if (own < least || own > kLargest)
        refuse_operands(operation, {image},
                        fmt::format("the {} must be from {} to {}", name, least, kLargest));
    }
    return Patches::Pair{value.height, value.width};
  };
  const Patches patches{.image = {static_cast<int>(image.dim(2)), static_cast<int>(image.dim(3))},
                        .size = pair(size, "window", 1),
                        .stride = pair(options.stride, "stride", 1),
                        .padding = pair(options.padding, "padding", 0),
                        .dilation = pair(options.dilation, "dilation", 1),
                        .groups = options.groups};
  for (const int axis : {0, 1}) {
    if (image.size() == 0 || patches.reach(axis) > patches.image[axis] + 2 * patches.padding[axis])
      refuse_operands(operation, {image}, fmt::format("a window of {} does not fit", patches.reach(axis)));
  }
  return patches;
}

ConvolutionOptions along_width(std::string_view operation, const ConvolutionOptions& options) {
  for (const PerAxis& value : {options.stride, options.padding, options.dilation}) {
    if (value.height != value.width)
      refuse("{} has one axis, so it takes one number for each option", operation);
  }
  return {{1, options.stride.width}, {0, options.padding.width}, {1, options.dilation.width}, options.groups};
}

Shape patched_shape(const Tensor& x, const Patches& patches, std::int64_t channels) {
  return {x.dim(0), patches.count(0), patches.count(1), channels};
}

Tensor unfold(const Tensor& x, const Patches& patches, double filler) {
  const Tensor by_pixel = transpose(reshape(x, {x.dim(0), -1, x.dim(3)}), {1, 0, 2});
  return transpose(take(pad(by_pixel, 0, 0, 1, filler), pixels_of(patches)), {2, 0, 1, 3});
}

Tensor fold(const Tensor& columns, const Patches& patches) {
  const std::int64_t pixels = std::int64_t{patches.image[0]} * patches.image[1];
  const Tensor sums = scatter_add(full({pixels + 1, columns.dim(0), columns.dim(3)}, 0), pixels_of(patches),
                                  transpose(columns, {1, 2, 0, 3}));
  return reshape(transpose(slice(sums, 0, 0, pixels), {1, 0, 2}),
                 {columns.dim(0), patches.image[0], patches.image[1], columns.dim(3)});
}

}  // namespace levin::graph
