#include "graph/op.hpp"

#include <numbers>

#include "graph/op_rules.hpp"

namespace levin::graph {
namespace {

constexpr std::string_view kOwnLowering;

OpRules leaf() { return {.kind = OpKind::leaf, .gradient = no_gradient, .keys = no_keys}; }

OpRules elementwise(std::string_view stablehlo, GradientRule gradient) {
  return {
      .kind = OpKind::elementwise, .stablehlo = stablehlo, .gradient = gradient, .keys = elementwise_keys};
}

OpRules primitive(GradientRule gradient, KeyRule keys) { return {.gradient = gradient, .keys = keys}; }

OpRules collective(GradientRule gradient) {
  return {.kind = OpKind::collective, .gradient = gradient, .keys = no_keys};
}

OpRules matmul_rules() {
  const auto flops = [](const Node& node) {
    const std::int64_t depth = node.operands[0].dim(node.attributes.transpose_a ? -2 : -1);
    return 2 * element_count(node.results[0].shape) * depth;
  };
  return {.gradient = matmul_gradient, .keys = matmul_keys, .product_operands = {0, 1}, .flops = flops};
}

struct Row {
  std::string_view name;
  OpRules rules;
};

const Row& row_of(Op op) {
  // It is never freed, since a run may still be at work while the process exits.
  static const auto* const kTable = new std::array<Row, kAllOps.size()>{{
#define LEVIN_OP(name, ...) {#name, __VA_ARGS__},
#include "graph/op_table.inc"
#undef LEVIN_OP
  }};
  return (*kTable)[static_cast<std::size_t>(op)];
}

}  // namespace

OpRules added_later(Decomposition decompose, std::vector<int> product_operands, FlopsRule flops) {
  OpRules rules{.gradient = no_gradient, .keys = no_keys, .decompose = decompose, .flops = flops};
  rules.product_operands = std::move(product_operands);
  return rules;
}

OpRules fused_elementwise(GradientRule gradient, Decomposition decompose) {
  return {
      .kind = OpKind::elementwise, .gradient = gradient, .keys = elementwise_keys, .decompose = decompose};
}

const OpRules& rules_of(Op op) { return row_of(op).rules; }
std::string_view name_of(Op op) { return row_of(op).name; }

bool is_leaf(Op op) { return rules_of(op).kind == OpKind::leaf; }
bool is_elementwise(Op op) { return rules_of(op).kind == OpKind::elementwise; }
bool is_collective(Op op) { return rules_of(op).kind == OpKind::collective; }
bool is_fused(Op op) { return rules_of(op).decompose != nullptr; }

}  // namespace levin::graph
