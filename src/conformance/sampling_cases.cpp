#include "conformance/cases.hpp"
#include "graph/keys.hpp"
#include "levin/ops.hpp"
#include "levin/sampling.hpp"

namespace levin::conformance {

std::vector<Case> sampling_cases() {
  const std::vector<Array> values{uniform({19, 37}, 1, 0, 1), integers({19}, 2, 0, 50), Array(0xfffffff0U)};
  const auto draws = [](const Tensor& x, const Tensor& seed) -> Tensors {
    // The last is a sample with a learnt mean and deviation, through which gradients flow.
    return {uniform_like(x, seed), normal_like(x, seed), bernoulli(x, seed), categorical(3 * x, seed),
            x + exp(x) * normal_like(x, seed)};
  };
  return {{"draws", values, [=](const Tensors& x) { return draws(x[0], x[2]); }},
          {"draws for the rows of a batch", values,
           [=](const Tensors& x) { return draws(graph::with_keys(x[0], cast(x[1], DType::u32)), x[2]); }}};
}

}  // namespace levin::conformance
