// Products of 8-bit integers, with a scale for each row of each operand. Both operands are first rotated by
// the same Hadamard matrix, which leaves their product as it is and spreads each outlier over 64 values
// (Ashkboos and others, 2024). So no calibration data is needed, and no row depends on another.

#include <set>

#include "core/numbers.hpp"
#include "graph/int8.hpp"
#include "graph/op_rules.hpp"
#include "graph/rewrite.hpp"

namespace levin::graph {
namespace {

// [n, k] -> [n, k rounded up to whole blocks], which is 8 times as long a vector.
Tensor rotated(Tensor x) {
  const Shape padded{x.dim(0), round_up(x.dim(1), int8::kBlock)};
  x = concatenate({x, full({padded[0], padded[1] - x.dim(1)}, 0)}, 1);
  for (std::int64_t stride = 1; stride < int8::kBlock; stride *= 2) {
    const Tensor pairs = reshape(x, {x.size() / (2 * stride), 2, stride});
    const Tensor first = slice(pairs, 1, 0, 1);
    const Tensor second = slice(pairs, 1, 1, 2);
    x = concatenate({first + second, first - second}, 1);
  }
  return reshape(x, padded);
}

struct Quantized {
  Tensor scales;  // [n, 1]
  Tensor bytes;   // u32 [n, padded k], with the zero point

  explicit Quantized(const Tensor& x) {
    const Tensor turned = rotated(x);
    const Tensor peaks = maximum(expand_dims(max(abs(turned), 1), 1), int8::kLeastPeak);
    scales = peaks / int8::kLimit;
    bytes = cast(turned * (int8::kLimit / peaks) + (int8::kZeroPoint + 0.5), DType::u32);
  }
};

// Such integers are exact in bf16, which a device multiplies fastest.
Tensor centred(const Tensor& bytes) { return cast(cast(bytes, DType::f32) - int8::kZeroPoint, DType::bf16); }

std::vector<Tensor> quantize(const std::vector<Tensor>& operands, const Attributes& /*attributes*/) {
  const Quantized x(operands[0]);
  const Shape words{x.bytes.dim(0), x.bytes.dim(1) / 4};
  const Tensor fours = reshape(x.bytes, {words[0], words[1], 4});
  Tensor joined = 0U;
  for (int byte = 3; byte >= 0; --byte) joined = joined * 256U + slice(fours, 2, byte, byte + 1);
  return {reshape(joined, words), reshape(x.scales, {words[0]})};
}

std::vector<Tensor> multiply(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Quantized weight(attributes.transpose_b ? operands[1] : transpose(operands[1], {1, 0}));
  const Tensor words = expand_dims(operands[0], 2);
  std::vector<Tensor> fours(4);
  for (int byte = 0; byte < 4; ++byte) fours[byte] = shift_right(words, 8 * byte) & 255U;
  const Tensor bytes = reshape(concatenate(fours, 2), {words.dim(0), weight.bytes.dim(1)});
  const Tensor sums = product(centred(bytes), centred(weight.bytes), false, true);
  return {sums * (reshape(weight.scales, {sums.dim(1)}) / int8::kBlock) * expand_dims(operands[2], 1)};
}

// Those that a later product or norm reads. The others are the model's heads, which are small or read few
// rows, and whose errors nothing would average out.
std::set<const Node*> find_inner_nodes(std::span<const Tensor> roots) {
  std::set<const Node*> inner;
  const std::vector<NodePtr> nodes = nodes_behind(roots);
  for (auto next = nodes.rbegin(); next != nodes.rend(); ++next) {
    const Node& node = **next;
    if (!inner.contains(&node) && node.op != Op::layer_norm && rules_of(node.op).flops == nullptr) continue;
    for (const Tensor& operand : node.operands) inner.insert(&node_of(operand));
  }
  return inner;
}

}  // namespace

Tensor int8_product(const Tensor& x, const Tensor& weight, bool transpose_weight) {
  const std::int64_t rows = x.dim(0);
  const auto quantized =
      add_node({Op::quantize,
                {x},
                {{DType::u32, {rows, round_up(x.dim(1), int8::kBlock) / 4}}, {DType::f32, {rows}}}});
  return make(Op::int8_matmul, {quantized[0], weight, quantized[1]},
              {DType::f32, {rows, weight.dim(transpose_weight ? 0 : 1)}}, {.transpose_b = transpose_weight});
}

std::vector<Tensor> use_int8_products(std::span<const Tensor> roots, std::span<const Tensor> fixed_inputs) {
  const std::set<const Node*> inner = find_inner_nodes(roots);
  return rewrite(roots, [&](const NodePtr& node, const std::vector<Tensor>& operands) -> std::vector<Tensor> {
    if (node->op == Op::gelu) return add_node({node->op, operands, node->results, {.coarse = true}});
    if (!inner.contains(node.get()) || !fixed_factor(*node, fixed_inputs) ||
        operands[0].dim(1) > int8::kMostDepth) {
      return {};
    }
    return {int8_product(operands[0], operands[1], node->attributes.transpose_b)};
  });
}

OpRules quantize_rules() { return added_later(quantize); }

OpRules int8_matmul_rules() { return added_later(multiply); }

}  // namespace levin::graph
