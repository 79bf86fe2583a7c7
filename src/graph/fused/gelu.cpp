#include <numbers>

#include "graph/op_rules.hpp"

namespace levin {

Tensor gelu(const Tensor& x) { return graph::float_function(graph::Op::gelu, x); }

namespace graph {
namespace {

Tensor normal_cdf(const Tensor& x) { return (erf(x * (1 / std::numbers::sqrt2)) + 1.0) * 0.5; }

Tensor normal_density(const Tensor& x) {
  return exp(x * x * -0.5) * (std::numbers::inv_sqrtpi / std::numbers::sqrt2);
}

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  return {operands[0] * normal_cdf(operands[0])};
}

std::vector<Tensor> backward(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  const Tensor& x = operands[0];
  const Tensor& dy = operands[1];
  return {dy * (normal_cdf(x) + x * normal_density(x))};
}

Tensor gradient(const Backward& b) { return make(Op::gelu_gradient, {b.x, b.dy}, type_of(b.x)); }

}  // namespace

OpRules gelu_rules() { return fused_elementwise(gradient, forward); }

OpRules gelu_gradient_rules() { return fused_elementwise(no_gradient, backward); }

}  // namespace graph
}  // namespace levin
