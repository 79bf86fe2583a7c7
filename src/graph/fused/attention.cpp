#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "graph/fused/attention_blocks.hpp"
#include "graph/keys.hpp"
#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

namespace levin {

namespace {

Tensor bias_of(const Tensor& query, const AttentionOptions& options) {
  const Tensor& bias = options.bias;
  if (!bias.defined()) return 0.0;
  if (bias.rank() != 2 || bias.dim(0) != options.heads || bias.dim(1) % 2 == 0)
    graph::refuse_operands("attention", {query, bias},
                           "the bias must be [heads, an odd number of distances]");
  return cast(bias, DType::f32);
}

Tensor rotation_of(const Tensor& query, const AttentionOptions& options) {
  if (!(options.rotary_base > 0)) return 0.0;
  const Shape tokens{query.dim(0), query.dim(1)};
  const Tensor positions =
      options.positions.defined() ? options.positions : broadcast_to(arange(tokens[1]), tokens);
  if (graph::type_of(positions) != graph::Type{DType::i32, tokens})
    graph::refuse_operands("attention", {query, positions}, "positions must be i32 [rows, length]");
  const std::int64_t head_width = query.dim(2) / options.heads;
  if (head_width % 2 != 0)
    graph::refuse_operands("attention", {query}, "rotary positions need heads of an even width");
  // In 32 bits, as the models were trained: at position 8,000 a frequency's last bit shows.
  std::vector<float> frequencies;
  for (std::int64_t i = 0; i < head_width; i += 2) {
    const float exponent = static_cast<float>(i) / static_cast<float>(head_width);
    frequencies.push_back(1 / std::pow(static_cast<float>(options.rotary_base), exponent));
  }
  const Tensor angles = expand_dims(cast(positions, DType::f32), -1) * constant(frequencies);
  const Tensor cosines = cos(angles);
  return concatenate({cosines, sin(angles)}, 2);
}

}  // namespace

Tensor attention(const TensorArg& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options) {
  const graph::At at(query);
  if (query.rank() != 3 || key.shape() != query.shape() || value.shape() != query.shape()) {
    graph::refuse_operands("attention", {query, key, value}, "all must be [rows, length, width]");
  }
  if (options.heads < 1 || query.dim(2) < options.heads || query.dim(2) % options.heads != 0) {
    graph::refuse_operands("attention", {query},
                           fmt::format("its width does not divide into {} heads", options.heads));
  }
  const Shape tokens{query.dim(0), query.dim(1)};
  const Tensor segments = options.segments.defined() ? options.segments : graph::sequences_of(query);
  if (graph::type_of(segments) != graph::Type{DType::i32, tokens}) {
    graph::refuse_operands("attention", {query, segments}, "segments must be i32 [rows, length]");
  }
  if (options.window < 0) graph::refuse_operands("attention", {query}, "the window must not be negative");
  graph::check_dropout("attention", options.dropout, options.seed);
  const bool drops = options.dropout > 0;
  return graph::make(
      graph::Op::attention,
      {cast(query, DType::f32), cast(key, DType::f32), cast(value, DType::f32), segments,
       drops ? graph::keys_of_leading(query, 2) : full(tokens, 0, DType::u32),
       drops ? options.seed : Tensor(0U), bias_of(query, options), rotation_of(query, options)},
      {DType::f32, query.shape()},
      {.value = options.dropout, .heads = options.heads, .causal = options.causal, .window = options.window});
}

namespace graph {
namespace {

class Attention {
 public:
  Attention(const std::vector<Tensor>& operands, const Attributes& attributes)
      : dropout_(attributes.value),
        blocks_(operands, attributes, 1),
        token_keys_(operands[4]),
        seed_(operands[5]),
        bias_(operands[6]),
        query_(swap_heads(blocks_.query())),
        key_(swap_heads(blocks_.key())),
        value_(swap_heads(blocks_.value())),
        scale_(1 / std::sqrt(static_cast<double>(query_.dim(3)))) {
    Tensor scores = product(query_, key_, false, true) * scale_;
    if (bias_.rank() > 0)
      scores = scores + transpose(take(transpose(bias_, {1, 0}), bias_columns()), {2, 0, 1});
    probabilities_ = softmax(where(blocks_.visible(), scores, -std::numeric_limits<double>::infinity()));
  }

  Tensor output() const {
    return blocks_.output(swap_heads(product(narrow(dropped(probabilities_)), value_, false, false)));
  }

  std::vector<Tensor> gradients(const Tensor& cotangent) const {
    const Tensor dy = swap_heads(blocks_.cotangent(cotangent));
    const Tensor dprobabilities = dropped(product(dy, value_, false, true));
    const Tensor expected = expand_dims(sum(dprobabilities * probabilities_, -1), -1);
    const Tensor dscores = narrow(probabilities_ * (dprobabilities - expected) * scale_);
    std::vector<Tensor> results = blocks_.gradients(
        swap_heads(product(dscores, key_, false, false)), swap_heads(product(dscores, query_, true, false)),
        swap_heads(product(narrow(dropped(probabilities_)), dy, true, false)));
    results.push_back(bias_gradient(dscores));
    return results;
  }

 private:
  Tensor bias_columns() const {
    const auto reach = static_cast<int>(bias_.dim(1) / 2);
    return clamp(blocks_.distances() + reach, 0, 2 * reach);
  }

  Tensor bias_gradient(const Tensor& dscores) const {
    if (bias_.rank() == 0) return 0.0;
    const Tensor by_pair = transpose(sum(cast(dscores, DType::f32), 0), {1, 2, 0});  // [queries, keys, heads]
    return transpose(scatter_add(full({bias_.dim(1), bias_.dim(0)}, 0), bias_columns(), by_pair), {1, 0}) /
           scale_;
  }

  Tensor narrow(const Tensor& x) const { return cast(x, query_.dtype()); }

  Tensor dropped(const Tensor& x) const {
    if (dropout_ == 0) return x;
    const Tensor row_seeds = draw(draw(seed_, blocks_.by_query(token_keys_)), indices_along(x.shape(), 1));
    return drop(x, row_seeds, blocks_.by_key(token_keys_), dropout_);
  }

  double dropout_;
  AttentionBlocks blocks_;
  Tensor token_keys_, seed_, bias_;
  Tensor query_, key_, value_;  // [blocks, heads, queries or keys, width]
  double scale_;
  Tensor probabilities_;  // [blocks, heads, queries, keys]
};

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  return {Attention(operands, attributes).output()};
}

std::vector<Tensor> backward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  return Attention(operands, attributes).gradients(operands[8]);
}

std::vector<Tensor> gradients(const Node& node, const Tensor& /*y*/, const Tensor& dy) {
  std::vector<Tensor> operands = node.operands;
  operands.push_back(dy);
  const Type of_tokens{DType::f32, node.operands[0].shape()};
  const std::vector<Type> types{of_tokens, of_tokens, of_tokens, type_of(node.operands[6])};
  const auto results = add_node({Op::attention_gradient, std::move(operands), types, node.attributes});
  return {results[0], results[1], results[2], {}, {}, {}, results[3]};
}

// Over whole rows, whatever their segments.
template <int kProducts>
std::int64_t flops(const Node& node) {
  const std::int64_t length = node.operands[0].dim(1);
  const std::int64_t window = node.attributes.window;
  return node.operands[0].size() * (window > 0 ? std::min(length, 2 * window + 1) : length) * 2 * kProducts;
}

}  // namespace

OpRules attention_rules() {
  return {.joint_gradients = gradients,
          .keys = first_operand_keys,
          .decompose = forward,
          .product_operands = {0, 1, 2},
          .flops = flops<2>};
}

OpRules attention_gradient_rules() { return added_later(backward, {0, 1, 2, 8}, flops<4>); }

}  // namespace graph
}  // namespace levin
