#include "pjrt/rewrites.hpp"

#include <set>

#include "graph/rewrite.hpp"
#include "levin/ops.hpp"

namespace levin::pjrt {
namespace {

using graph::Op;

Shape flat(const Shape& shape) { return {shape[0] * shape[1], shape[2]}; }

bool works_on_rows(const graph::Node& node) {
  if (node.operands.empty() || node.operands[0].rank() != 3) return false;
  switch (node.op) {
    case Op::broadcast: {
      const std::int64_t rows = flat(node.operands[0].shape())[0];
      return rows == 1 || rows == flat(node.results[0].shape)[0];
    }
    case Op::slice:
    case Op::concatenate:
    case Op::reduce_sum:
    case Op::reduce_max: return node.attributes.axis == 2;
    default: return graph::is_elementwise(node.op);
  }
}

std::vector<Tensor> flattened(const graph::NodePtr& node, std::vector<Tensor> operands) {
  if (!works_on_rows(*node)) return {};
  for (Tensor& operand : operands) operand = reshape(operand, flat(operand.shape()));
  const graph::Type& type = node->results[0];
  graph::Attributes attributes = node->attributes;
  if (attributes.axis == 2) attributes.axis = 1;
  const Shape shape = type.shape.size() == 3 ? flat(type.shape) : Shape{operands[0].dim(0)};
  return {reshape(graph::make(node->op, std::move(operands), {type.dtype, shape}, attributes), type.shape)};
}

}  // namespace

std::vector<Tensor> flatten_rows(std::span<const Tensor> roots) { return graph::rewrite(roots, flattened); }

std::vector<Tensor> round_products(std::span<const Tensor> roots) {
  const std::vector<graph::NodePtr> nodes = graph::nodes_behind(roots);
  std::set<const graph::Node*> feeding;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if ((*node)->op != Op::matmul && !feeding.contains(node->get())) continue;
    for (const Tensor& operand : (*node)->operands) feeding.insert(&graph::node_of(operand));
  }
  return graph::rewrite(roots, [&](const graph::NodePtr& node, const std::vector<Tensor>& operands) {
    if (node->op != Op::matmul || operands[0].dtype() != DType::bf16 || !feeding.contains(node.get()))
      return std::vector<Tensor>();
    const graph::Type narrow{DType::bf16, node->results[0].shape};
    return std::vector{cast(graph::make(Op::matmul, operands, narrow, node->attributes), DType::f32)};
  });
}

}  // namespace levin::pjrt
