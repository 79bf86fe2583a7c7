#pragma once

#include <span>

#include "levin/tensor.hpp"

/// Each example and each token of a batch has a `u32` key, made from its place in the global batch. Keys
/// follow values through the graph, so that random draws and means know whose data an element is, however
/// the batch was packed or split. Key 0 marks padding.
namespace levin::graph {

/// `x`, with `keys` for its leading axes: their shape is the start of its shape.
Tensor with_keys(const Tensor& x, const Tensor& keys);

/// Keys of the rank of `x` that broadcast to it, or no tensor if `x` does not derive from rows of a batch.
Tensor keys_of(const Tensor& x);

/// The keys that follow from those of a node's operands.
Tensor derive_keys(const Node& node);

/// A distinct key for each index of the first `axes` axes of `x`, which must cover all of its keyed axes.
Tensor keys_of_leading(const Tensor& x, int axes);

/// How many leading axes of `x` it takes to cover those along which its keys differ.
int keyed_axes(const Tensor& x);

/// Booleans of the shape of `x`, false at padding.
Tensor is_real(const Tensor& x);

/// `x`, with the keys of `model`, which must broadcast to it.
Tensor with_keys_of(const Tensor& model, const Tensor& x);

/// The largest of the operands' keys.
Tensor keys_of_finest(std::span<const Tensor> operands);

/// Whether the keys of `x` differ along `axis`.
bool spans_batch(const Tensor& x, int axis);

/// In a model that is being traced: `x` with `filler` at the padding along `axis`. A line that is all padding
/// stays as it is, so that its softmax or mean is finite.
Tensor fill_padding(const Tensor& x, int axis, const Tensor& filler);

/// The same with zeros, and for all padding.
Tensor zero_padding(const Tensor& x);

}  // namespace levin::graph
