#include "graph/keys.hpp"

#include <algorithm>

#include "graph/op_rules.hpp"

namespace levin::graph {
namespace {

Shape prefix(const Shape& shape, int axes) { return {shape.begin(), shape.begin() + axes}; }

Tensor padded_to_rank(const Tensor& keys, std::size_t rank) {
  Shape shape = keys.shape();
  shape.resize(rank, 1);
  return reshape(keys, shape);
}

// A key for each part of what `keys` name. Padding stays padding.
Tensor split_keys(const Tensor& keys, const Tensor& part) {
  return where(equal(keys, 0U), 0U, maximum(draw(keys, part), 1U));
}

Tensor finest_keys(std::span<const Tensor> operands) {
  Tensor finest;
  for (const Tensor& operand : operands) {
    const Tensor keys = keys_of(operand);
    if (keys.defined() && (!finest.defined() || keys.size() > finest.size())) finest = keys;
  }
  return finest;
}

// The keys of `x`, unless they differ along an axis that is about to be summed away.
Tensor keys_across(const Tensor& x, int axis) {
  Tensor keys = keys_of(x);
  return keys.defined() && keys.dim(axis) == 1 ? keys : Tensor();
}

}  // namespace

Tensor no_keys(const Node& /*node*/) { return {}; }
Tensor first_operand_keys(const Node& node) { return keys_of(node.operands[0]); }
Tensor elementwise_keys(const Node& node) { return finest_keys(node.operands); }

// For as few of the leading axes as keep the keys apart.
Tensor reshape_keys(const Node& node) {
  const Tensor& x = node.operands[0];
  const Shape& shape = node.results[0].shape;
  const Tensor keys = reshape(keys_of_leading(x, keyed_axes(x)), {-1, 1});
  int axes = shape.empty() ? 0 : 1;  // so that a batch of one is split as any other is
  while (element_count(prefix(shape, axes)) % keys.size() != 0) ++axes;
  const std::int64_t parts = element_count(prefix(shape, axes)) / keys.size();
  return padded_to_rank(reshape(parts == 1 ? keys : split_keys(keys, arange(parts)), prefix(shape, axes)),
                        shape.size());
}

Tensor transpose_keys(const Node& node) {
  return transpose(keys_of(node.operands[0]), node.attributes.order);
}

Tensor slice_keys(const Node& node) {
  Tensor keys = keys_of(node.operands[0]);
  const int axis = node.attributes.axis;
  if (keys.dim(axis) == 1) return keys;
  return slice(keys, axis, node.attributes.start, node.attributes.start + node.results[0].shape[axis]);
}

Tensor concatenate_keys(const Node& node) {
  const int axis = node.attributes.axis;
  Tensor finest = finest_keys(node.operands);
  if (finest.dim(axis) == 1) return finest;
  std::vector<Tensor> parts;
  for (const Tensor& operand : node.operands) {
    const Tensor keys = keys_of(operand);
    const Shape shape = resized(finest.shape(), axis, operand.dim(axis));
    if (!keys.defined() || keys.shape() != shape) return {};
    parts.push_back(split_keys(keys, parts.size()));  // two copies of an example must not share a mask
  }
  return concatenate(parts, axis);
}

Tensor take_keys(const Node& node) {
  const Tensor& table = node.operands[0];
  const Tensor& indices = node.operands[1];
  if (keys_of(indices).defined()) return padded_to_rank(keys_of(indices), 2);
  const Tensor keys = keys_of(table);
  return take(broadcast_to(keys, {table.dim(0), keys.dim(1)}), indices);
}

Tensor matmul_keys(const Node& node) {
  for (const int side : {0, 1}) {
    const bool transposed = side == 0 ? node.attributes.transpose_a : node.attributes.transpose_b;
    const int summed_axis = (side == 0) != transposed ? -1 : -2;
    Tensor keys = keys_across(node.operands[side], summed_axis);
    if (!keys.defined()) continue;
    Shape shape = keys.shape();
    if (transposed) std::swap(shape[shape.size() - 2], shape.back());
    return reshape(keys, shape);
  }
  return {};
}

Tensor reduced_keys(const Tensor& x, int axis) {
  const Tensor keys = keys_across(x, axis);
  if (!keys.defined()) return {};
  Shape shape = keys.shape();
  shape.erase(shape.begin() + axis);
  return reshape(keys, shape);
}

Tensor reduce_keys(const Node& node) { return reduced_keys(node.operands[0], node.attributes.axis); }

Tensor derive_keys(const Node& node) {
  const auto has_keys = [](const Tensor& operand) { return keys_of(operand).defined(); };
  if (std::none_of(node.operands.begin(), node.operands.end(), has_keys)) return {};
  if (element_count(node.results[0].shape) == 0) return {};
  return rules_of(node.op).keys(node);
}

Tensor with_keys(const Tensor& x, const Tensor& keys) {
  if (keys.dtype() != DType::u32 || keys.rank() > x.rank() ||
      keys.shape() != prefix(x.shape(), keys.rank())) {
    refuse_operands("with_keys", {x, keys}, "it needs a u32 key for each index of some leading axes");
  }
  const Tensor own_keys = x.size() == 0 ? Tensor() : padded_to_rank(keys, x.rank());
  return add_node({.op = Op::reshape, .operands = {x}, .results = {type_of(x)}, .keys = own_keys}).front();
}

Tensor keys_of(const Tensor& x) { return node_of(x).keys; }

int keyed_axes(const Tensor& x) {
  const Tensor keys = keys_of(x);
  int axes = keys.defined() ? keys.rank() : 0;
  while (axes > 0 && keys.dim(axes - 1) == 1) --axes;
  return axes;
}

Tensor keys_of_leading(const Tensor& x, int axes) {
  if (keyed_axes(x) > axes) {
    refuse_operands("dropout", {x}, "the examples of the batch must lie along its leading axes");
  }
  const Shape shape = prefix(x.shape(), axes);
  Tensor keys = keys_of(x).defined() ? reshape(keys_of(x), prefix(keys_of(x).shape(), axes))
                                     : full(Shape(axes, 1), 1, DType::u32);
  if (keys.shape() == shape) return keys;
  Shape unkeyed = shape;
  for (int axis = 0; axis < axes; ++axis) {
    if (keys.dim(axis) > 1) unkeyed[axis] = 1;
  }
  return split_keys(keys, reshape(arange(element_count(unkeyed)), unkeyed));
}

Tensor is_real(const Tensor& x) {
  const Tensor keys = keys_of(x);
  return broadcast_to(keys.defined() ? keys > 0U : Tensor(true), x.shape());
}

}  // namespace levin::graph
