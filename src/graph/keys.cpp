#include "graph/keys.hpp"

#include <algorithm>

#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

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

// Where an axis was merged into a keyed one, each key is repeated. This gives the keys [n, 1] without that.
Tensor without_repeats(const Tensor& keys) {
  const Node* node = &node_of(keys);
  while (node->op == Op::reshape) node = &node_of(node->operands[0]);
  return node->op == Op::broadcast ? node->operands[0] : reshape(keys, {-1, 1});
}

// The keys of `x`, with one of its own for each repeat.
Tensor distinct_keys(const Tensor& x) {
  Tensor keys = keys_of(x);
  if (!keys.defined()) return keys;
  const Tensor once = without_repeats(keys);
  const std::int64_t repeats = keys.size() / once.size();
  return repeats == 1 ? keys : reshape(split_keys(once, arange(repeats)), keys.shape());
}

// The `source` of the keys of pairs of rows, as in a matrix of similarities.
struct Pairing {
  Tensor rows;
  Tensor columns;
};

const Pairing* pairing_of(const Tensor& keys) { return std::any_cast<Pairing>(&node_of(keys).source); }

// A pair is padding if either row is. Where `columns` tell nothing more apart, there are no pairs.
Tensor paired(const Tensor& rows, const Tensor& columns) {
  for (int axis = 0; rows.defined() && columns.defined() && axis < rows.rank(); ++axis) {
    if (rows.dim(axis) > 1 || columns.dim(axis) == 1) continue;
    const Tensor keys = where(equal(columns, 0U), 0U, split_keys(rows, columns));
    return add_node({.op = Op::reshape,
                     .operands = {keys},
                     .results = {type_of(keys)},
                     .source = Pairing{rows, columns}})
        .front();
  }
  return rows.defined() ? rows : columns;
}

// One for each line along `axis`, which is padding only if all of the line is.
Tensor keys_of_lines(const Tensor& keys, int axis) {
  const Tensor positive = cast(shift_right(keys, 1) | (keys > 0U), DType::i32);
  return cast(expand_dims(max(positive, axis), axis), DType::u32);
}

// The keys of `x` without `axis`, which is about to be summed away. There are none if they differ along it
// alone.
Tensor keys_across(const Tensor& x, int axis) {
  Tensor keys = keys_of(x);
  if (!keys.defined() || keys.dim(axis) == 1) return keys;
  if (const Pairing* pairing = pairing_of(keys)) {
    if (pairing->rows.dim(axis) == 1) return pairing->rows;
    if (pairing->columns.dim(axis) == 1) return pairing->columns;
  }
  return keys.size() > keys.dim(axis) ? keys_of_lines(keys, axis) : Tensor();
}

}  // namespace

Tensor keys_of_finest(std::span<const Tensor> operands) {
  Tensor finest;
  for (const Tensor& operand : operands) {
    const Tensor keys = keys_of(operand);
    if (keys.defined() && (!finest.defined() || keys.size() > finest.size())) finest = keys;
  }
  return finest;
}

Tensor no_keys(const Node& /*node*/) { return {}; }
Tensor first_operand_keys(const Node& node) { return keys_of(node.operands[0]); }
Tensor image_keys(const Node& node) {
  return keyed_axes(node.operands[0]) > 1 ? Tensor() : first_operand_keys(node);
}

Tensor elementwise_keys(const Node& node) {
  Tensor keys = keys_of_finest(node.operands);
  for (const Tensor& operand : node.operands) {
    const Tensor own = keys_of(operand);
    if (own.defined())
      keys = own.rank() > 0 && own.dim(0) > keys.dim(0) ? paired(own, keys) : paired(keys, own);
  }
  return keys;
}

// For as few of the leading axes as keep the keys apart.
Tensor reshape_keys(const Node& node) {
  const Tensor& x = node.operands[0];
  const Shape& shape = node.results[0].shape;
  const int keyed = keyed_axes(x);
  const bool is_leading = keys_of(x).size() == element_count(prefix(x.shape(), keyed));
  const Tensor keys = without_repeats(is_leading ? keys_of(x) : keys_of_leading(x, keyed));
  int axes = shape.empty() ? 0 : 1;  // so that a batch of one is split as any other is
  while (element_count(prefix(shape, axes)) % keys.size() != 0) ++axes;
  const std::int64_t repeats = element_count(prefix(shape, axes)) / keys.size();
  return padded_to_rank(reshape(broadcast_to(keys, {keys.size(), repeats}), prefix(shape, axes)),
                        shape.size());
}

Tensor transpose_keys(const Node& node) {
  const Tensor& x = node.operands[0];
  const std::vector<int>& order = node.attributes.order;
  if (const Pairing* pairing = pairing_of(keys_of(x)))
    return paired(transpose(pairing->rows, order), transpose(pairing->columns, order));
  bool moves_keys = false;
  for (int axis = 0; axis < keyed_axes(x); ++axis) moves_keys = moves_keys || order[axis] != axis;
  return moves_keys ? transpose(distinct_keys(x), order) : keys_of(x);
}

Tensor slice_keys(const Node& node) {
  Tensor keys = keys_of(node.operands[0]);
  const int axis = node.attributes.axis;
  if (keys.dim(axis) == 1) return keys;
  return slice(distinct_keys(node.operands[0]), axis, node.attributes.start,
               node.attributes.start + node.results[0].shape[axis]);
}

Tensor concatenate_keys(const Node& node) {
  const int axis = node.attributes.axis;
  Tensor finest = keys_of_finest(node.operands);
  if (finest.dim(axis) == 1) return finest;
  std::vector<Tensor> parts;
  for (const Tensor& operand : node.operands) {
    const Tensor keys = distinct_keys(operand);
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
  const Tensor keys = distinct_keys(table);
  return take(broadcast_to(keys, {table.dim(0), keys.dim(1)}), indices);
}

Tensor matmul_keys(const Node& node) {
  std::array<Tensor, 2> sides;
  for (const int side : {0, 1}) {
    const bool transposed = side == 0 ? node.attributes.transpose_a : node.attributes.transpose_b;
    const int summed_axis = (side == 0) != transposed ? -1 : -2;
    Tensor keys = keys_across(node.operands[side], summed_axis);
    if (!keys.defined()) continue;
    Shape shape = keys.shape();
    if (transposed) std::swap(shape[shape.size() - 2], shape.back());
    sides[side] = reshape(keys, shape);
  }
  return paired(sides[0], sides[1]);
}

Tensor reduced_keys(const Tensor& x, int axis) {
  const Tensor keys = keys_across(x, axis);
  if (!keys.defined()) return {};
  Shape shape = keys.shape();
  shape.erase(shape.begin() + axis);
  return reshape(keys, shape);
}

Tensor top_indices_keys(const Node& node) { return keys_across(node.operands[0], 1); }

Tensor reduce_keys(const Node& node) { return reduced_keys(node.operands[0], node.attributes.axis); }

Tensor derive_keys(const Node& node) {
  const auto has_keys = [](const Tensor& operand) { return keys_of(operand).defined(); };
  if (std::none_of(node.operands.begin(), node.operands.end(), has_keys)) return {};
  if (element_count(node.results[0].shape) == 0) return {};
  const Unwatched unwatched;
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
  Tensor keys = keys_of(x).defined() ? reshape(distinct_keys(x), prefix(keys_of(x).shape(), axes))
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

Tensor with_keys_of(const Tensor& model, const Tensor& x) {
  if (x.size() == 0) return x;
  return add_node({.op = Op::reshape, .operands = {x}, .results = {type_of(x)}, .keys = keys_of(model)})
      .front();
}

bool spans_batch(const Tensor& x, int axis) { return keys_of(x).defined() && keys_of(x).dim(axis) > 1; }

Tensor fill_padding(const Tensor& x, int axis, const Tensor& filler) {
  if (Tracing::notes() == nullptr || !spans_batch(x, axis)) return x;
  const Unwatched unwatched;
  return where((keys_of(x) > 0U) | equal(keys_of_lines(keys_of(x), axis), 0U), x, filler);
}

Tensor zero_padding(const Tensor& x) {
  if (Tracing::notes() == nullptr || !keys_of(x).defined()) return x;
  const Unwatched unwatched;
  return where(is_real(x), x, full({}, 0, x.dtype()));
}

}  // namespace levin::graph
