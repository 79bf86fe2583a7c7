#include "train/step/hidden_matrices.hpp"

#include <map>
#include <set>

#include "graph/node.hpp"

namespace levin::train {
namespace {

using graph::Node;
using graph::Op;

bool is_view(Op op) {
  return op == Op::slice || op == Op::transpose || op == Op::reshape || op == Op::broadcast ||
         op == Op::convert;
}

}  // namespace

std::vector<bool> find_hidden_matrices(std::span<const Tensor> roots, std::span<const Tensor> parameters) {
  const std::vector<graph::NodePtr> nodes = graph::nodes_behind(roots);
  std::map<const Node*, std::size_t> matrix_in;  // The nodes that are a matrix, or a view of one.
  std::vector<bool> hidden(parameters.size());
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    hidden[i] = parameters[i].rank() == 2;
    if (hidden[i]) matrix_in[&graph::node_of(parameters[i])] = i;
  }
  for (const graph::NodePtr& node : nodes) {
    if (!is_view(node->op)) continue;
    if (const auto source = matrix_in.find(&graph::node_of(node->operands[0])); source != matrix_in.end())
      matrix_in[node.get()] = source->second;
  }

  std::set<const Node*> before_a_layer;
  for (auto later = nodes.rbegin(); later != nodes.rend(); ++later) {
    const Node& node = **later;
    const bool has_layer_after = before_a_layer.contains(&node);
    bool is_layer = false;
    for (const Tensor& operand : node.operands) {
      const auto matrix = matrix_in.find(&graph::node_of(operand));
      if (matrix == matrix_in.end() || is_view(node.op)) continue;
      is_layer |= node.op == Op::matmul || node.op == Op::linear_cross_entropy;
      if (node.op != Op::matmul || !has_layer_after) hidden[matrix->second] = false;
    }
    if (!is_layer && !has_layer_after) continue;
    for (const Tensor& operand : node.operands) before_a_layer.insert(&graph::node_of(operand));
  }
  return hidden;
}

}  // namespace levin::train
