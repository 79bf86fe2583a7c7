#include <cmath>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "graph/draws.hpp"
#include "graph/op_rules.hpp"

namespace levin {

Tensor dropout(const Tensor& x, double rate, const Tensor& seed) {
  graph::check_dropout("dropout", rate, seed);
  if (rate == 0) return x;
  const auto [row_seeds, offsets] = graph::draws_for(x, seed);
  return graph::drop(x, row_seeds, offsets, rate);
}

namespace graph {
namespace {

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const double rate = attributes.value;
  const Tensor dropped = mix(operands[1] + operands[2]) < dropout_threshold(rate);
  return {where(dropped, 0.0, operands[0] * (1 / (1 - rate)))};
}

// The mask is drawn again, not kept.
Tensor gradient(const Backward& b) { return drop(b.dy, b.operand(1), b.operand(2), b.node.attributes.value); }

}  // namespace

void check_dropout(std::string_view operation, double rate, const Tensor& seed) {
  if (!(rate >= 0 && rate < 1)) refuse("{} needs a dropout rate in [0, 1), not {}", operation, rate);
  if (rate > 0 && (!seed.defined() || type_of(seed) != Type{DType::u32, {}})) {
    refuse("{} needs a u32 scalar as the seed of its dropout, such as step.seed(scope)", operation);
  }
}

Tensor drop(const Tensor& x, const Tensor& row_seeds, const Tensor& offsets, double rate) {
  return make(Op::dropout,
              {cast(x, DType::f32), broadcast_to(row_seeds, x.shape()), broadcast_to(offsets, x.shape())},
              {DType::f32, x.shape()}, {.value = rate});
}

std::uint32_t dropout_threshold(double rate) { return saturate_to<std::uint32_t>(std::ldexp(rate, 32)); }

OpRules dropout_rules() { return fused_elementwise(gradient, forward); }

}  // namespace graph
}  // namespace levin
