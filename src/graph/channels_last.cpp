// Each convolution is traced between two transposes. This pass keeps the second one pending for as long as
// the operations that follow can work on its source, so that it meets the next convolution's first.

#include <algorithm>
#include <numeric>

#include "graph/fused/images.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"

namespace levin::graph {
namespace {

using Order = std::vector<int>;

bool is_pending(const Tensor& x) {
  return node_of(x).op == Op::transpose && !node_of(x).attributes.name.empty();
}

Tensor pending(const Tensor& x, Order order) {
  return std::ranges::is_sorted(order) ? x : to_users_order(x, std::move(order));
}

Order composed(const Order& first, Order second) {
  for (int& axis : second) axis = first[axis];
  return second;
}

Shape permuted(const Shape& shape, const Order& order) {
  Shape result;
  for (const int axis : order) result.push_back(shape[axis]);
  return result;
}

// What gives `x` when it is transposed by `order`.
Tensor source_of(const Tensor& x, const Order& order) {
  const Node& node = node_of(x);
  const Order back = inverse_of(order);
  if (is_pending(x)) return transpose(node.operands[0], composed(node.attributes.order, back));
  if (node.op == Op::splat) return full(permuted(x.shape(), back), node.attributes.value, x.dtype());
  if (node.op == Op::broadcast)
    return broadcast_to(source_of(node.operands[0], order), permuted(x.shape(), back));
  return transpose(x, back);
}

// A reshape that only adds or drops axes of size 1, as between a sequence and an image.
Tensor reshape_source(const Node& transposed, const Shape& shape) {
  const Tensor& source = transposed.operands[0];
  Order kept;  // The source's other axes, in the order of the result.
  std::ranges::copy_if(transposed.attributes.order, std::back_inserter(kept),
                       [&](int axis) { return source.dim(axis) != 1; });
  Order ranks;  // Axes of size 1 stay in front.
  auto next = kept.begin();
  for (const std::int64_t size : shape) {
    if (size != 1 && (next == kept.end() || source.dim(*next) != size)) return {};
    ranks.push_back(size == 1 ? -1 : *next++);
  }
  Order back(shape.size());
  std::iota(back.begin(), back.end(), 0);
  std::ranges::stable_sort(back, {}, [&](int axis) { return ranks[axis]; });
  return pending(reshape(source, permuted(shape, back)), inverse_of(back));
}

// The largest of rectified values is the rectified largest, and there are fewer of those.
Tensor pool_before_rectifier(const Node& pool, const Node& source) {
  if (source.op != Op::maximum || node_of(source.operands[1]).op != Op::splat) return {};
  return maximum(reapply(pool, {source.operands[0]})[0], node_of(source.operands[1]).attributes.value);
}

Tensor on_sources(const Node& node, std::vector<Tensor> operands) {
  if (node.op == Op::max_pool) return pool_before_rectifier(node, node_of(operands[0]));
  const auto first = std::ranges::find_if(operands, is_pending);
  if (first == operands.end()) return {};
  const NodePtr transposed = Access::node(*first);
  Order order = transposed->attributes.order;
  const Type& type = node.results[0];
  if (node.op == Op::transpose)
    return pending(transposed->operands[0], composed(order, node.attributes.order));
  if (node.op == Op::reshape) return reshape_source(*transposed, type.shape);

  const bool reduces = node.op == Op::reduce_sum || node.op == Op::reduce_max;
  const bool has_axis = reduces || node.op == Op::slice || node.op == Op::concatenate;
  if (!has_axis && !is_elementwise(node.op) && node.op != Op::stop_gradient) return {};
  for (Tensor& operand : operands) operand = source_of(operand, order);
  Attributes attributes = node.attributes;
  if (has_axis) attributes.axis = order[attributes.axis];
  if (reduces) {
    order.erase(order.begin() + node.attributes.axis);
    for (int& axis : order) axis -= axis > attributes.axis ? 1 : 0;
  }
  const Type own{type.dtype, permuted(type.shape, inverse_of(order))};
  return pending(make(node.op, std::move(operands), own, std::move(attributes)), order);
}

}  // namespace

std::vector<Tensor> keep_channels_last(std::span<const Tensor> roots) {
  const auto has_pending = [](const NodePtr& node) { return is_pending(Access::tensor(node, 0)); };
  if (std::ranges::none_of(nodes_behind(roots), has_pending)) return {roots.begin(), roots.end()};
  return rewrite(roots, [](const NodePtr& node, const std::vector<Tensor>& operands) {
    const Tensor result = on_sources(*node, operands);
    return result.defined() ? std::vector{result} : std::vector<Tensor>();
  });
}

}  // namespace levin::graph
