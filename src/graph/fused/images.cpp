#include "graph/fused/images.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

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

// Refuses an option that is out of its range.
Patches checked_patches(std::string_view operation, const Tensor& image, PerAxis size,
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
  return {.image = {static_cast<int>(image.dim(2)), static_cast<int>(image.dim(3))},
          .size = pair(size, "window", 1),
          .stride = pair(options.stride, "stride", 1),
          .padding = pair(options.padding, "padding", 0),
          .dilation = pair(options.dilation, "dilation", 1),
          .groups = options.groups};
}

// The option of a sequence, for an image of height 1.
PerAxis of_width(std::string_view operation, const PerAxis& value, int of_height) {
  if (value.height != value.width)
    refuse("{} has one axis, so it takes one number for each option", operation);
  return {of_height, value.width};
}

}  // namespace

Tensor to_users_order(const Tensor& x, std::vector<int> order) {
  const Type type = type_of(transpose(x, order));
  return make(Op::transpose, {x}, type, {.name = "to the user's order", .order = std::move(order)});
}

Patches patches_of(std::string_view operation, const Tensor& image, PerAxis size,
                   const ConvolutionOptions& options) {
  const Patches patches = checked_patches(operation, image, size, options);
  for (const int axis : {0, 1}) {
    if (image.size() == 0 || patches.reach(axis) > patches.image[axis] + 2 * patches.padding[axis])
      refuse_operands(operation, {image}, fmt::format("a window of {} does not fit", patches.reach(axis)));
  }
  return patches;
}

Patches transposed_patches_of(std::string_view operation, const Tensor& x, PerAxis size,
                              const TransposedConvolutionOptions& options) {
  Patches patches = checked_patches(operation, x, size,
                                    {options.stride, options.padding, options.dilation, options.groups});
  for (const int axis : {0, 1}) {
    const int added = axis == 0 ? options.output_padding.height : options.output_padding.width;
    if (added < 0 || added >= std::max(patches.stride[axis], patches.dilation[axis]))
      refuse_operands(operation, {x},
                      "the output padding must be 0 or more, and below the stride or the dilation");
    const std::int64_t made = (x.dim(2 + axis) - 1) * patches.stride[axis] + patches.reach(axis) + added -
                              2L * patches.padding[axis];
    if (x.size() == 0 || made < 1 || made > std::numeric_limits<int>::max() / 2)
      refuse_operands(operation, {x}, fmt::format("the result would have a size of {}", made));
    patches.image[axis] = static_cast<int>(made);
  }
  return patches;
}

ConvolutionOptions along_width(std::string_view operation, const ConvolutionOptions& options) {
  return {of_width(operation, options.stride, 1), of_width(operation, options.padding, 0),
          of_width(operation, options.dilation, 1), options.groups};
}

TransposedConvolutionOptions along_width(std::string_view operation,
                                         const TransposedConvolutionOptions& options) {
  return {of_width(operation, options.stride, 1), of_width(operation, options.padding, 0),
          of_width(operation, options.output_padding, 0), of_width(operation, options.dilation, 1),
          options.groups};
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
