#include "train/step/shards.hpp"

#include <algorithm>
#include <utility>

#include "core/numbers.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"

namespace levin::train {

using graph::Op;

std::int64_t part_length(const Shape& whole, int replicas) {
  return divide_up(element_count(whole), replicas);
}

Tensor part_start(const Tensor& replica, std::int64_t length) {
  return cast(reshape(replica, {}), DType::u32) * static_cast<std::uint32_t>(length);
}

Tensor to_parts(const Tensor& whole, int replicas) {
  const std::int64_t length = part_length(whole.shape(), replicas);
  const std::int64_t padding = replicas * length - whole.size();
  const Tensor flat = reshape(whole, {whole.size()});
  return reshape(padding == 0 ? flat : concatenate({flat, full({padding}, 0, whole.dtype())}, 0),
                 {replicas, length});
}

Tensor from_parts(const Tensor& parts, const Shape& whole) {
  const std::int64_t size = element_count(whole);
  return reshape(size == parts.size() ? parts : slice(reshape(parts, {-1}), 0, 0, size), whole);
}

Sharder::Sharder(int replicas, Tensor replica, std::uint64_t last_earlier_node)
    : replicas_(replicas), replica_(std::move(replica)), last_earlier_node_(last_earlier_node) {}

void Sharder::set_part(const Tensor& x, const Tensor& part) {
  parts_[graph::id_of(x)] = part;
  given_parts_.insert(graph::id_of(x));
}

void Sharder::set_whole(const Tensor& x, const Tensor& whole) { wholes_[graph::id_of(x)] = whole; }

Tensor Sharder::part(const Tensor& x) {
  if (!parts_.contains(graph::id_of(x))) parts_.emplace(graph::id_of(x), make_part(x));
  return parts_.at(graph::id_of(x));
}

Tensor Sharder::whole(const Tensor& x) {
  if (!wholes_.contains(graph::id_of(x))) wholes_.emplace(graph::id_of(x), make_whole(x));
  return wholes_.at(graph::id_of(x));
}

bool Sharder::works_by_element(const Tensor& x) const {
  const graph::Node& node = graph::node_of(x);
  return node.serial > last_earlier_node_ && (is_elementwise(node.op) || node.op == Op::reshape);
}

bool Sharder::comes_from_parts(const Tensor& x) {
  const graph::ValueId id = graph::id_of(x);
  if (given_parts_.contains(id)) return true;
  if (!works_by_element(x)) return false;
  if (!from_parts_.contains(id)) {
    const auto is_from_parts = [this](const Tensor& operand) { return comes_from_parts(operand); };
    from_parts_.emplace(id, std::ranges::any_of(graph::node_of(x).operands, is_from_parts));
  }
  return from_parts_.at(id);
}

Tensor Sharder::make_part(const Tensor& x) {
  const graph::Node& node = graph::node_of(x);
  const Shape row{1, part_length(x.shape(), replicas_)};
  if (node.op == Op::splat) return full(row, node.attributes.value, x.dtype());
  if (node.op == Op::broadcast && node.operands[0].size() == 1)
    return broadcast_to(reshape(whole(node.operands[0]), {1, 1}), row);
  if (!works_by_element(x) || wholes_.contains(graph::id_of(x)))
    return take(to_parts(whole(x), replicas_), replica_);
  std::vector<Tensor> operands = node.operands;
  for (Tensor& operand : operands) operand = part(operand);
  return graph::make(node.op, std::move(operands), {x.dtype(), row}, node.attributes);
}

Tensor Sharder::make_whole(const Tensor& x) {
  const graph::Node& node = graph::node_of(x);
  if (given_parts_.contains(graph::id_of(x)))
    return from_parts(graph::all_gather(part(x), replicas_), x.shape());
  if (node.serial <= last_earlier_node_ || node.op == Op::input) return x;
  if (node.op == Op::sum_of_squares && comes_from_parts(node.operands[0])) {
    const Tensor own = part(node.operands[0]);
    const Tensor indices = cast(arange(own.size()), DType::u32) + part_start(replica_, own.size());
    const Tensor inside = indices < static_cast<std::uint32_t>(node.operands[0].size());
    return graph::all_reduce(sum_of_squares(where(inside, own, 0.0)));
  }
  std::vector<Tensor> operands = node.operands;
  for (Tensor& operand : operands) operand = whole(operand);
  return graph::reapply(node, std::move(operands))[graph::Access::result(x)];
}

}  // namespace levin::train
