#include "train/step/adapters.hpp"

#include <cmath>
#include <map>
#include <utility>

#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"
#include "nn/parameter.hpp"

namespace levin::train {
namespace {

using graph::Node;
using graph::node_of;
using graph::Op;

// The paper's alpha over the rank. Checkpoints depend on it.
constexpr float kScale = 2;

Tensor new_parameter(const std::string& name, const Shape& shape, Init init, std::uint64_t seed) {
  return graph::input(name, {DType::f32, shape}, std::make_shared<nn::Parameter>(name, shape, init, seed));
}

}  // namespace

Adapter::Adapter(Tensor matrix, int rank, std::uint64_t seed) : weight(std::move(matrix)) {
  const std::string& name = nn::parameter_of(weight)->name();
  down = new_parameter(down_name(name), {rank, weight.dim(1)}, Init::uniform(1 / std::sqrt(weight.dim(1))),
                       seed);
  up = new_parameter(up_name(name), {weight.dim(0), rank}, Init::zeros(), seed);
}

// A linear layer goes through the two thin matrices, so that nothing of the weight's size has a gradient. Any
// other use gets the merged matrix.
std::vector<Tensor> apply_adapters(std::span<const Tensor> roots, std::span<const Adapter> adapters) {
  std::map<const Node*, const Adapter*> by_weight;
  for (const Adapter& adapter : adapters) by_weight[&node_of(adapter.weight)] = &adapter;
  return graph::rewrite(roots, [&](const graph::NodePtr& node, const std::vector<Tensor>& operands) {
    if (const auto found = by_weight.find(node.get()); found != by_weight.end()) {
      const Adapter& own = *found->second;
      return std::vector{own.weight + matmul(own.up * kScale, own.down)};
    }
    if (node->op != Op::matmul || node->attributes.transpose_a || !node->attributes.transpose_b)
      return std::vector<Tensor>();
    const Node& factor = node_of(node->operands[1]);
    const bool is_part = factor.op == Op::slice && factor.attributes.axis == 0;
    const auto found = by_weight.find(is_part ? &node_of(factor.operands[0]) : &factor);
    if (found == by_weight.end()) return std::vector<Tensor>();
    const auto rows_of = [&](const Tensor& x) {
      return slice(x, 0, factor.attributes.start, factor.attributes.start + factor.results[0].shape[0]);
    };
    const Adapter& own = *found->second;
    const Tensor narrow = linear(operands[0], own.down) * kScale;
    const Tensor change = linear(narrow, rows_of(own.up));
    return std::vector{linear(operands[0], rows_of(own.weight)) + change};
  });
}

Array merged(Array weight, const Array& down, const Array& up) {
  const std::int64_t rank = down.shape()[0];
  const std::int64_t width = down.shape()[1];
  const std::span downs = down.values<float>();
  const std::span ups = up.values<float>();
  const std::span values = weight.mutable_values<float>();
  for (std::int64_t row = 0; row < weight.shape()[0]; ++row) {
    for (std::int64_t k = 0; k < rank; ++k) {
      const float factor = kScale * ups[row * rank + k];
      for (std::int64_t column = 0; column < width; ++column)
        values[row * width + column] += factor * downs[k * width + column];
    }
  }
  return weight;
}

}  // namespace levin::train
