// The gradients of the primitives that need more than a line of op_table.inc.

#include "core/fail.hpp"
#include "graph/op_rules.hpp"

namespace levin::graph {

Tensor no_gradient(const Backward& b) {
  fail("{} has no gradient: decompose the graph first", name_of(b.node.op));
}

Tensor chosen_gradient(const Backward& b, const Tensor& condition, int first) {
  return b.index == first ? where(condition, b.dy, 0.0) : where(condition, 0.0, b.dy);
}

// Neighbouring axes are summed at once.
Tensor broadcast_gradient(const Backward& b) {
  const Shape& shape = b.x.shape();
  Tensor dx = b.dy;
  for (int stop = dx.rank(); stop > 0; --stop) {
    int start = stop;
    while (start > 0 && shape[start - 1] == 1) --start;
    if (start == stop) continue;
    Shape merged(dx.shape().begin(), dx.shape().begin() + start);
    merged.push_back(element_count({dx.shape().begin() + start, dx.shape().begin() + stop}));
    merged.insert(merged.end(), dx.shape().begin() + stop, dx.shape().end());
    dx = sum(reshape(dx, merged), start);
    stop = start + 1;
  }
  return reshape(dx, shape);
}

Tensor reshape_gradient(const Backward& b) { return reshape(b.dy, b.x.shape()); }

Tensor transpose_gradient(const Backward& b) { return transpose(b.dy, inverse_of(b.node.attributes.order)); }

Tensor slice_gradient(const Backward& b) {
  const int axis = b.node.attributes.axis;
  const std::int64_t start = b.node.attributes.start;
  const auto zeros = [&](std::int64_t size) { return full(resized(b.dy.shape(), axis, size), 0); };
  return concatenate({zeros(start), b.dy, zeros(b.x.dim(axis) - start - b.dy.dim(axis))}, axis);
}

Tensor concatenate_gradient(const Backward& b) {
  const int axis = b.node.attributes.axis;
  std::int64_t start = 0;
  for (int before = 0; before < b.index; ++before) start += b.operand(before).dim(axis);
  return slice(b.dy, axis, start, start + b.x.dim(axis));
}

Tensor take_gradient(const Backward& b) { return scatter_add(full(b.x.shape(), 0), b.operand(1), b.dy); }

Tensor sum_gradient(const Backward& b) {
  return broadcast_to(expand_dims(b.dy, b.node.attributes.axis), b.x.shape());
}

// Tied peaks share the gradient equally.
Tensor max_gradient(const Backward& b) {
  const int axis = b.node.attributes.axis;
  const Tensor is_peak = equal(b.x, expand_dims(b.y, axis));
  return where(is_peak, expand_dims(b.dy / sum(is_peak, axis), axis), 0.0);
}

Tensor scatter_add_gradient(const Backward& b) { return b.index == 0 ? b.dy : take(b.dy, b.operand(1)); }

Tensor matmul_gradient(const Backward& b) {
  const bool transpose_a = b.node.attributes.transpose_a;
  const bool transpose_b = b.node.attributes.transpose_b;
  const Tensor& other = b.operand(1 - b.index);
  if (b.index == 0)
    return transpose_a ? product(other, b.dy, transpose_b, true) : product(b.dy, other, false, !transpose_b);
  return transpose_b ? product(b.dy, other, true, transpose_a) : product(other, b.dy, !transpose_a, false);
}

std::vector<Tensor> add_gradient_node(Op op, const Node& forward, std::vector<Tensor> operands,
                                      std::vector<Type> leading) {
  Node node{op, std::move(operands), std::move(leading), forward.attributes};
  for (int index = 0; index < 3; ++index)
    node.results.push_back({DType::f32, forward.operands[index].shape()});
  const std::vector<Tensor> results = add_node(std::move(node));
  return {results.end() - 3, results.end()};
}

}  // namespace levin::graph
