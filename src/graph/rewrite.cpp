#include "graph/rewrite.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/op_rules.hpp"

namespace levin::graph {
namespace {

std::vector<Tensor> with_products_in(DType dtype, const Node& node, std::vector<Tensor> operands) {
  const std::vector<int>& indices = rules_of(node.op).product_operands;
  for (const int index : indices) operands[index] = cast(operands[index], dtype);
  return indices.empty() ? std::vector<Tensor>() : reapply(node, std::move(operands));
}

}  // namespace

// Nodes that do not change are made anew too, so that the graph keeps its order.
std::vector<Tensor> rewrite(std::span<const Tensor> roots, const Rule& rule) {
  std::unordered_map<const Node*, std::vector<Tensor>> replacements;
  const auto replaced = [&](std::span<const Tensor> tensors) {
    std::vector<Tensor> result;
    result.reserve(tensors.size());
    for (const Tensor& tensor : tensors)
      result.push_back(replacements[&node_of(tensor)][Access::result(tensor)]);
    return result;
  };
  for (const NodePtr& node : nodes_behind(roots)) {
    std::vector<Tensor> operands = replaced(node->operands);
    std::vector<Tensor> results = rule(node, operands);
    if (results.empty())
      results = node->op == Op::input ? results_of(node) : reapply(*node, std::move(operands));
    replacements[node.get()] = std::move(results);
  }
  return replaced(roots);
}

std::vector<Tensor> reapply(const Node& node, std::vector<Tensor> operands) {
  return add_node({node.op, std::move(operands), node.results, node.attributes});
}

std::vector<Tensor> substitute(std::span<const Tensor> roots,
                               std::span<const std::pair<Tensor, Tensor>> pairs, std::uint64_t last_kept) {
  std::map<ValueId, Tensor> replacements;
  for (const auto& [old, replacement] : pairs) {
    if (type_of(old) != type_of(replacement))
      refuse_operands("substitute", {old, replacement}, "their types differ");
    replacements[id_of(old)] = replacement;
  }
  const auto replaced = [&](std::vector<Tensor> tensors) {
    for (Tensor& tensor : tensors) {
      if (const auto found = replacements.find(id_of(tensor)); found != replacements.end())
        tensor = found->second;
    }
    return tensors;
  };
  for (const NodePtr& node : nodes_behind(roots)) {
    if (node->serial <= last_kept || node->op == Op::input) continue;
    const std::vector<Tensor> results = reapply(*node, replaced(node->operands));
    for (int i = 0; i < std::ssize(results); ++i) replacements[{node->serial, i}] = results[i];
  }
  return replaced({roots.begin(), roots.end()});
}

std::vector<Tensor> use_bf16_products(std::span<const Tensor> roots) {
  return rewrite(roots, [](const NodePtr& node, std::vector<Tensor> operands) {
    if (node->op == Op::gelu || node->op == Op::gelu_gradient)
      return add_node({node->op, std::move(operands), node->results, {.coarse = true}});
    return with_products_in(DType::bf16, *node, std::move(operands));
  });
}

std::vector<Tensor> use_f16_products(std::span<const Tensor> roots) {
  return rewrite(roots, [](const NodePtr& node, const std::vector<Tensor>& operands) {
    return with_products_in(DType::f16, *node, operands);
  });
}

std::optional<FixedFactor> fixed_factor(const Node& node, std::span<const Tensor> fixed_inputs) {
  if (!is_product(node.op) || node.attributes.transpose_a || node.operands[1].rank() != 2 ||
      node.operands[0].size() == 0 || node.operands[1].size() == 0) {
    return std::nullopt;
  }
  FixedFactor factor{node.operands[1]};
  while (true) {
    const Node& source = node_of(factor.input);
    // A rounding must be the last, and a widening must be exact.
    const bool keeps_values =
        source.op == Op::convert &&
        (source.operands[0].dtype() == DType::bf16 ||
         (source.operands[0].dtype() == DType::f32 && node.operands[1].dtype() == DType::bf16));
    if (!keeps_values && (source.op != Op::slice || source.attributes.axis != 0)) break;
    factor = {source.operands[0], factor.first_row + source.attributes.start};
  }
  if (std::ranges::find(fixed_inputs, id_of(factor.input), id_of) == fixed_inputs.end()) return std::nullopt;
  return factor;
}

std::vector<Tensor> decompose(std::span<const Tensor> roots) { return decompose_except(roots, {}); }

std::vector<Tensor> decompose_except(std::span<const Tensor> roots, std::span<const Op> kept) {
  const auto goes = [&](const NodePtr& node) {
    return is_fused(node->op) && std::ranges::find(kept, node->op) == kept.end();
  };
  const auto rule = [&](const NodePtr& node, const std::vector<Tensor>& operands) {
    return goes(node) ? rules_of(node->op).decompose(operands, node->attributes) : std::vector<Tensor>();
  };
  std::vector<Tensor> result(roots.begin(), roots.end());
  // A decomposition may use simpler fused operations.
  while (std::ranges::any_of(nodes_behind(result), goes)) result = rewrite(result, rule);
  return result;
}

}  // namespace levin::graph
