#include "core/random.hpp"
#include "graph/op_rules.hpp"

namespace levin::graph {
namespace {

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  Tensor x = operands[0];
  x = (x ^ shift_right(x, 16)) * random::kMixFirst;
  x = (x ^ shift_right(x, 15)) * random::kMixSecond;
  return {x ^ shift_right(x, 16)};
}

}  // namespace

Tensor mix(const Tensor& x) { return make(Op::mix, {cast(x, DType::u32)}, {DType::u32, x.shape()}); }

Tensor draw(const Tensor& seed, const Tensor& index) { return mix(seed + index * random::kGolden); }

OpRules mix_rules() { return fused_elementwise(no_gradient, forward); }

}  // namespace levin::graph
