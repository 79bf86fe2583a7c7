#include "graph/keys.hpp"
#include "graph/op_rules.hpp"

namespace levin {

Tensor sum_of_squares(const Tensor& x) {
  return graph::make(graph::Op::sum_of_squares, {graph::zero_padding(cast(x, DType::f32))}, {DType::f32, {}});
}

namespace graph {
namespace {

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  return {sum(square(operands[0]))};
}

Tensor gradient(const Backward& b) { return b.x * (b.dy * 2.0); }

}  // namespace

OpRules sum_of_squares_rules() { return {.gradient = gradient, .keys = no_keys, .decompose = forward}; }

}  // namespace graph
}  // namespace levin
