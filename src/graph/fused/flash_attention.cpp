#include <cmath>

#include "graph/fused/attention_blocks.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"

namespace levin::graph {
namespace {

constexpr std::int64_t kTile = 64;
constexpr std::int64_t kWidestHead = 128;
constexpr std::int64_t kMostBlocks = 65535;  // Of a CUDA grid.

// cuDNN takes the largest score off all, and that would make NaN of a tile that is all minus infinity.
constexpr double kHidden = -0x1p41;

Tensor narrow(const Tensor& x) { return cast(x, DType::bf16); }
double scale_of(const Tensor& query) { return 1 / std::sqrt(static_cast<double>(query.dim(3))); }

Tensor scores_of(const std::vector<Tensor>& operands) {
  return product(swap_heads(operands[0]), swap_heads(operands[1]), false, true) * scale_of(operands[0]) +
         cast(operands[3], DType::f32);
}

// [rows, heads, queries, keys] times a value of the keys, or `transposed`, of the queries.
Tensor mixed(const Tensor& weights, const Tensor& values, bool transposed) {
  return narrow(swap_heads(product(narrow(weights), swap_heads(values), transposed, false)));
}

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  const Tensor scores = scores_of(operands);
  return {mixed(softmax(scores), operands[2], false), logsumexp(scores)};
}

std::vector<Tensor> backward(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  const Tensor probabilities = exp(scores_of(operands) - expand_dims(operands[5], -1));
  const Tensor dy = swap_heads(operands[6]);
  const Tensor expected = sum(cast(dy, DType::f32) * cast(swap_heads(operands[4]), DType::f32), -1);
  const Tensor dprobabilities = product(dy, swap_heads(operands[2]), false, true);
  const Tensor dscores = probabilities * (dprobabilities - expand_dims(expected, -1)) * scale_of(operands[0]);
  return {mixed(dscores, operands[1], false), mixed(dscores, operands[0], true),
          mixed(probabilities, operands[6], true)};
}

bool suits_the_kernel(const Node& node) {
  if (node.op != Op::attention && node.op != Op::attention_gradient) return false;
  const Tensor& query = node.operands[0];
  const std::int64_t width = query.dim(2) / node.attributes.heads;
  return query.dtype() == DType::bf16 && node.attributes.value == 0 && node.operands[6].rank() == 0 &&
         width % 8 == 0 && width <= kWidestHead && query.size() > 0 && query.dim(1) % 2 == 0 &&
         query.dim(0) * (query.dim(1) / kTile + 1) <= kMostBlocks;
}

// The gradient repeats the forward operation, and `simplify` merges the two.
std::vector<Tensor> with_kernel(const NodePtr& node, const std::vector<Tensor>& operands) {
  if (!suits_the_kernel(*node)) return {};
  const AttentionBlocks blocks(operands, node->attributes, kTile);
  std::vector<Tensor> in{blocks.query(), blocks.key(), blocks.value(),
                         where(blocks.visible(), full({}, 0, DType::bf16), full({}, kHidden, DType::bf16))};
  const Type statistics{DType::f32, {in[0].dim(0), in[0].dim(2), in[0].dim(1)}};
  const std::vector<Tensor> results = add_node({Op::flash_attention, in, {type_of(in[0]), statistics}});
  const auto wide = [](const Tensor& x) { return cast(x, DType::f32); };
  if (node->op == Op::attention) return {wide(blocks.output(results[0]))};

  in.insert(in.end(), {results[0], results[1], blocks.cotangent(operands[8])});
  const std::vector<Tensor> of_blocks =
      add_node({Op::flash_attention_gradient, in, {type_of(in[0]), type_of(in[1]), type_of(in[2])}});
  std::vector<Tensor> gradients =
      blocks.gradients(wide(of_blocks[0]), wide(of_blocks[1]), wide(of_blocks[2]));
  gradients.emplace_back(0.0);  // The bias's.
  return gradients;
}

}  // namespace

std::vector<Tensor> use_flash_attention(std::span<const Tensor> roots) { return rewrite(roots, with_kernel); }

OpRules flash_attention_rules() { return added_later(forward); }

OpRules flash_attention_gradient_rules() { return added_later(backward); }

}  // namespace levin::graph
