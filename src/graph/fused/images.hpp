#pragma once

#include <string_view>

#include "graph/node.hpp"
#include "levin/ops.hpp"

/// What convolution and pooling share. Users have PyTorch's [n, channels, height, width], and the operations
/// have the channels last, which suits oneDNN and accelerators alike.
namespace levin::graph {

/// A transpose to the order that users have, which `keep_channels_last` moves on to where it is needed.
Tensor to_users_order(const Tensor& x, std::vector<int> order = {0, 3, 1, 2});
inline Tensor to_channels_last(const Tensor& x) { return transpose(cast(x, DType::f32), {0, 2, 3, 1}); }

/// Those of an image in the users' order. Refuses a geometry that gives none, in the name of `operation`.
Patches patches_of(std::string_view operation, const Tensor& image, PerAxis size,
                   const ConvolutionOptions& options);

/// Those of the image that a transposed convolution makes of `x`, which is in the users' order.
Patches transposed_patches_of(std::string_view operation, const Tensor& x, PerAxis size,
                              const TransposedConvolutionOptions& options);

/// The options for a sequence that is seen as an image of height 1.
ConvolutionOptions along_width(std::string_view operation, const ConvolutionOptions& options);
TransposedConvolutionOptions along_width(std::string_view operation,
                                         const TransposedConvolutionOptions& options);

/// The shape of the result for `x`.
Shape patched_shape(const Tensor& x, const Patches& patches, std::int64_t channels);

/// From an image to [n, patches, elements of a patch, channels], with `filler` beyond its edges; and the
/// transpose of that, which sums.
Tensor unfold(const Tensor& x, const Patches& patches, double filler);
Tensor fold(const Tensor& columns, const Patches& patches);

/// The `convolution` operation.
Tensor convolve(const Tensor& x, const Tensor& weight, const Patches& patches);

}  // namespace levin::graph
