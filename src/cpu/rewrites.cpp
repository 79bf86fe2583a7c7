#include "cpu/rewrites.hpp"

#include <map>

#include "cpu/backend.hpp"
#include "cpu/onednn.hpp"
#include "cpu/packed_weight.hpp"
#include "cpu/schedule.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"

namespace levin::cpu {
namespace {

using graph::node_of;
using graph::Op;

// A root that is an input is copied, since an update may overwrite the input before the root is read.
std::vector<Tensor> copy_input_roots(std::span<const Tensor> roots) {
  std::vector<Tensor> result(roots.begin(), roots.end());
  for (Tensor& root : result) {
    if (node_of(stored_value(root)).op == Op::input)
      root = graph::make(Op::convert, {root}, graph::type_of(root));
  }
  return result;
}

// Packing in pairs rounds on the way, so a weight needs no copy in bf16.
std::vector<Tensor> round_weights_in_products(std::span<const Tensor> roots) {
  return graph::rewrite(roots, [](const graph::NodePtr& node, std::vector<Tensor> operands) {
    const bool is_head =
        node->op == Op::linear_cross_entropy || node->op == Op::linear_cross_entropy_gradient;
    if (!is_head && (node->op != Op::matmul || has_matrix_unit())) return std::vector<Tensor>();
    const graph::Node& weight = node_of(operands[1]);
    if (weight.op != Op::convert || operands[1].dtype() != DType::bf16 ||
        weight.operands[0].dtype() != DType::f32 || node_of(weight.operands[0]).op != Op::input) {
      return std::vector<Tensor>();
    }
    operands[1] = Tensor(weight.operands[0]);
    return graph::reapply(*node, std::move(operands));
  });
}

// A product in a type that there is no kernel for takes the rounded values as f32.
std::vector<Tensor> widen_products(std::span<const Tensor> roots) {
  const auto lacks_kernel = [](const graph::NodePtr& node) {
    if (graph::rules_of(node->op).product_operands.empty()) return false;
    const DType dtype = node->operands[0].dtype();
    return dtype == DType::f16 || (dtype == DType::bf16 && is_convolution(node->op) && !computes_in_bf16());
  };
  if (std::ranges::none_of(graph::nodes_behind(roots), lacks_kernel)) return {roots.begin(), roots.end()};
  return graph::rewrite(roots, [&](const graph::NodePtr& node, std::vector<Tensor> operands) {
    if (!lacks_kernel(node)) return std::vector<Tensor>();
    for (const int index : graph::rules_of(node->op).product_operands)
      operands[index] = cast(operands[index], DType::f32);
    return graph::reapply(*node, std::move(operands));
  });
}

// MPI scatters in place, so here the operation keeps its operand's shape, and has its result in the first
// row.
std::vector<Tensor> scatter_in_place(std::span<const Tensor> roots) {
  return graph::rewrite(roots, [](const graph::NodePtr& node, const std::vector<Tensor>& operands) {
    if (node->op != Op::reduce_scatter) return std::vector<Tensor>();
    return std::vector{slice(graph::make(node->op, operands, graph::type_of(operands[0])), 0, 0, 1)};
  });
}

// A sum down the rows takes the two factors of a product that nothing else reads, which is then never stored.
std::vector<Tensor> sum_products_at_once(std::span<const Tensor> roots) {
  std::map<const graph::Node*, int> readers;
  std::map<const graph::Node*, const graph::Node*> products;
  for (const Tensor& root : roots) ++readers[&node_of(root)];
  for (const graph::NodePtr& node : graph::nodes_behind(roots)) {
    for (const Tensor& operand : node->operands) ++readers[&node_of(operand)];
    if (node->op != Op::reduce_sum || node->results[0].dtype != DType::f32) continue;
    const Shape& shape = node->operands[0].shape();
    const graph::Node& product = node_of(node->operands[0]);
    const auto is_stored = [](const Tensor& x) {
      return node_of(stored_value(x)).op != Op::splat && !view_of(x).is_broadcast;
    };
    if (product.op == Op::multiply &&
        element_count({shape.begin() + node->attributes.axis + 1, shape.end()}) > 1 &&
        std::ranges::all_of(product.operands, is_stored))
      products[node.get()] = &product;
  }
  std::erase_if(products, [&](const auto& sum) { return readers[sum.second] > 1; });
  if (products.empty()) return {roots.begin(), roots.end()};
  return graph::rewrite(roots, [&](const graph::NodePtr& node, const std::vector<Tensor>& operands) {
    return products.contains(node.get()) ? graph::reapply(*node, node_of(operands[0]).operands)
                                         : std::vector<Tensor>();
  });
}

}  // namespace

graph::Program suited_to_kernels(const graph::Program& program, int replicas) {
  graph::Program simple =
      program.rewritten(widen_products).rewritten(graph::simplify).rewritten(copy_input_roots);
  const auto is_int8 = [](const graph::NodePtr& node) { return node->op == Op::int8_matmul; };
  if (!simple.fixed_inputs.empty() || std::ranges::any_of(graph::nodes_behind(simple.roots()), is_int8))
    simple = simple.rewritten([&](std::span<const Tensor>) { return use_packed_weights(simple); });
  if (simple.fixed_inputs.empty() && simd::multiplies_in_pairs(DType::bf16))
    simple = simple.rewritten(round_weights_in_products);
  if (replicas > 1) simple = simple.rewritten(scatter_in_place);
  return simple.rewritten(sum_products_at_once);
}

}  // namespace levin::cpu
