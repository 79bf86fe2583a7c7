#include "train/step/roles.hpp"

#include <map>
#include <set>

#include "graph/node.hpp"

namespace levin::train {

using graph::Node;
using graph::Op;

std::vector<ParameterRole> find_roles(std::span<const Tensor> roots, std::span<const Tensor> parameters) {
  const std::vector<graph::NodePtr> nodes = graph::nodes_behind(roots);
  std::map<const Node*, std::size_t> parameter_in;  // The nodes that are a parameter, or a view of one.
  for (std::size_t i = 0; i < parameters.size(); ++i) parameter_in[&graph::node_of(parameters[i])] = i;
  for (const graph::NodePtr& node : nodes) {
    if (!is_view(node->op)) continue;
    if (const auto source = parameter_in.find(&graph::node_of(node->operands[0]));
        source != parameter_in.end())
      parameter_in[node.get()] = source->second;
  }

  std::vector<bool> is_hidden(parameters.size(), true);
  std::vector<bool> is_head(parameters.size(), true);
  std::set<const Node*> before_a_layer;
  for (auto later = nodes.rbegin(); later != nodes.rend(); ++later) {
    const Node& node = **later;
    const bool has_layer_after = before_a_layer.contains(&node);
    bool is_layer = false;
    for (const Tensor& operand : node.operands) {
      const auto used = parameter_in.find(&graph::node_of(operand));
      if (used == parameter_in.end() || is_view(node.op)) continue;
      const bool is_matrix = parameters[used->second].rank() == 2;
      is_layer |= is_matrix && (node.op == Op::matmul || node.op == Op::linear_cross_entropy);
      if (!is_matrix || node.op != Op::matmul || !has_layer_after) is_hidden[used->second] = false;
      if (has_layer_after) is_head[used->second] = false;
    }
    if (!is_layer && !has_layer_after) continue;
    for (const Tensor& operand : node.operands) before_a_layer.insert(&graph::node_of(operand));
  }

  std::vector<ParameterRole> roles(parameters.size(), ParameterRole::other);
  for (std::size_t i = 0; i < roles.size(); ++i) {
    if (is_hidden[i]) roles[i] = ParameterRole::hidden_matrix;
    if (is_head[i]) roles[i] = ParameterRole::head;
  }
  return roles;
}

}  // namespace levin::train
