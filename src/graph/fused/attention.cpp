#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/numbers.hpp"
#include "graph/keys.hpp"
#include "graph/op_rules.hpp"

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

Tensor attention(const Tensor& query, const Tensor& key, const Tensor& value,
                 const AttentionOptions& options) {
  if (query.rank() != 3 || key.shape() != query.shape() || value.shape() != query.shape()) {
    graph::refuse_operands("attention", {query, key, value}, "all must be [rows, length, width]");
  }
  if (options.heads < 1 || query.dim(2) < options.heads || query.dim(2) % options.heads != 0) {
    graph::refuse_operands("attention", {query},
                           fmt::format("its width does not divide into {} heads", options.heads));
  }
  const Shape tokens{query.dim(0), query.dim(1)};
  const Tensor segments = options.segments.defined() ? options.segments : full(tokens, 1, DType::i32);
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

// With a window, a long row is cut into blocks of that size, which become rows of their own. A block's
// queries meet the keys of three blocks. Values are [rows, length, ...].
class Blocks {
 public:
  Blocks(const Shape& shape, std::int64_t window)
      : rows_(shape[0]),
        length_(shape[1]),
        size_(window > 0 && length_ > 4 * window ? window : 0),
        count_(size_ > 0 ? divide_up(length_, size_) : 1) {}

  /// The place of a block's first query among its keys.
  int first_query() const { return static_cast<int>(size_); }

  Tensor of_queries(const Tensor& x) const {
    return size_ == 0 ? x : regroup(padded(x, 0, count_ * size_ - length_), 2, {rows_ * count_, size_});
  }

  Tensor of_keys(const Tensor& x) const {
    if (size_ == 0) return x;
    const Tensor all =
        regroup(padded(x, size_, (count_ + 1) * size_ - length_), 2, {rows_, count_ + 2, size_});
    const auto shifted = [&](int by) { return slice(all, 1, by, by + count_); };
    return regroup(concatenate({shifted(0), shifted(1), shifted(2)}, 2), 3, {rows_ * count_, 3 * size_});
  }

  Tensor from_queries(const Tensor& x) const {
    return size_ == 0 ? x : slice(regroup(x, 2, {rows_, count_ * size_}), 1, 0, length_);
  }

  /// Sums the three copies of each key.
  Tensor from_keys(const Tensor& x) const {
    if (size_ == 0) return x;
    Tensor total = 0.0;
    for (int third = 0; third < 3; ++third) {
      const Tensor part =
          regroup(slice(x, 1, third * size_, (third + 1) * size_), 2, {rows_, count_ * size_});
      total = total + padded(part, third * size_, (2 - third) * size_);
    }
    return slice(total, 1, size_, size_ + length_);
  }

 private:
  // Gives the first `axes` axes other sizes.
  static Tensor regroup(const Tensor& x, int axes, Shape shape) {
    shape.insert(shape.end(), x.shape().begin() + axes, x.shape().end());
    return reshape(x, shape);
  }

  static Tensor padded(const Tensor& x, std::int64_t before, std::int64_t after) {
    const auto zeros = [&](std::int64_t count) { return full(resized(x.shape(), 1, count), 0, x.dtype()); };
    return concatenate({zeros(before), x, zeros(after)}, 1);
  }

  std::int64_t rows_, length_, size_, count_;
};

class Attention {
 public:
  Attention(const std::vector<Tensor>& operands, const Attributes& attributes)
      : attributes_(attributes),
        dtype_(operands[0].dtype()),
        blocks_(operands[0].shape(), attributes.window),
        segments_(operands[3]),
        token_keys_(operands[4]),
        seed_(operands[5]),
        bias_(operands[6]),
        rotation_(operands[7]),
        query_(split_heads(blocks_.of_queries(narrow(rotated(operands[0], 1))))),
        key_(split_heads(blocks_.of_keys(narrow(rotated(operands[1], 1))))),
        value_(split_heads(blocks_.of_keys(operands[2]))),
        scale_(1 / std::sqrt(static_cast<double>(query_.dim(3)))) {
    Tensor scores = product(query_, key_, false, true) * scale_;
    if (bias_.rank() > 0)
      scores = scores + transpose(take(transpose(bias_, {1, 0}), bias_columns()), {2, 0, 1});
    Tensor visible = equal(by_query(segments_), by_key(segments_));
    if (attributes.causal) visible = visible & (distances() <= 0);
    if (attributes.window > 0) visible = visible & (abs(distances()) <= attributes.window);
    probabilities_ = softmax(where(visible, scores, -std::numeric_limits<double>::infinity()));
  }

  Tensor output() const {
    const Tensor mixed = product(narrow(dropped(probabilities_)), value_, false, false);
    return without_padding(blocks_.from_queries(join_heads(mixed)));
  }

  std::vector<Tensor> gradients(const Tensor& cotangent) const {
    const Tensor dy = split_heads(blocks_.of_queries(without_padding(cotangent)));
    const Tensor dprobabilities = dropped(product(dy, value_, false, true));
    const Tensor expected = expand_dims(sum(dprobabilities * probabilities_, -1), -1);
    const Tensor dscores = narrow(probabilities_ * (dprobabilities - expected) * scale_);
    return {rotated(blocks_.from_queries(join_heads(product(dscores, key_, false, false))), -1),
            rotated(blocks_.from_keys(join_heads(product(dscores, query_, true, false))), -1),
            blocks_.from_keys(join_heads(product(narrow(dropped(probabilities_)), dy, true, false))),
            bias_gradient(dscores)};
  }

 private:
  // [rows, length, heads * width] to [rows, heads, length, width], and back.
  Tensor split_heads(const Tensor& x) const { return transpose(with_head_axis(x), {0, 2, 1, 3}); }
  Tensor with_head_axis(const Tensor& x) const {
    return reshape(x, {x.dim(0), x.dim(1), attributes_.heads, x.dim(2) / attributes_.heads});
  }
  static Tensor join_heads(const Tensor& x) {
    return reshape(transpose(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
  }

  // [rows, length] shaped to broadcast to the scores, [rows, heads, queries, keys].
  Tensor by_query(const Tensor& x) const {
    return reshape(blocks_.of_queries(x), {query_.dim(0), 1, query_.dim(2), 1});
  }
  Tensor by_key(const Tensor& x) const {
    return reshape(blocks_.of_keys(x), {key_.dim(0), 1, 1, key_.dim(2)});
  }

  // [queries, keys]: how far the key is after the query.
  Tensor distances() const {
    return arange(key_.dim(2)) - expand_dims(arange(query_.dim(2)) + blocks_.first_query(), 1);
  }

  Tensor bias_columns() const {
    const auto reach = static_cast<int>(bias_.dim(1) / 2);
    return clamp(distances() + reach, 0, 2 * reach);
  }

  Tensor bias_gradient(const Tensor& dscores) const {
    if (bias_.rank() == 0) return 0.0;
    const Tensor by_pair = transpose(sum(cast(dscores, DType::f32), 0), {1, 2, 0});  // [queries, keys, heads]
    return transpose(scatter_add(full({bias_.dim(1), bias_.dim(0)}, 0), bias_columns(), by_pair), {1, 0}) /
           scale_;
  }

  // Forwards for a `direction` of 1, and back for -1.
  Tensor rotated(const Tensor& x, double direction) const {
    if (rotation_.rank() == 0) return x;
    const std::int64_t half = rotation_.dim(2) / 2;
    const auto halves = [&](const Tensor& y) {
      return std::array{slice(y, 3, 0, half), slice(y, 3, half, 2 * half)};
    };
    const auto [first, second] = halves(with_head_axis(cast(x, DType::f32)));
    const auto [cosines, sines] = halves(expand_dims(rotation_, 2));
    const Tensor turn = sines * direction;
    return reshape(concatenate({first * cosines - second * turn, second * cosines + first * turn}, 3),
                   x.shape());
  }

  Tensor narrow(const Tensor& x) const { return cast(x, dtype_); }

  Tensor without_padding(const Tensor& x) const {
    return where(expand_dims(equal(segments_, 0), -1), full({}, 0, x.dtype()), x);
  }

  Tensor dropped(const Tensor& x) const {
    if (attributes_.value == 0) return x;
    const Tensor row_seeds = draw(draw(seed_, by_query(token_keys_)), indices_along(x.shape(), 1));
    return drop(x, row_seeds, by_key(token_keys_), attributes_.value);
  }

  const Attributes& attributes_;
  DType dtype_;
  Blocks blocks_;
  Tensor segments_, token_keys_;  // [rows, length]
  Tensor seed_, bias_, rotation_;
  Tensor query_, key_, value_;  // [rows or blocks, heads, queries or keys, width]
  double scale_;
  Tensor probabilities_;  // [rows or blocks, heads, queries, keys]
};

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  return {Attention(operands, attributes).output()};
}

std::vector<Tensor> backward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  return Attention(operands, attributes).gradients(operands[8]);
}

std::vector<Tensor> gradients(const Node& node, const Tensor& dy) {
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

OpRules attention_gradient_rules() {
  return {.gradient = no_gradient,
          .keys = no_keys,
          .decompose = backward,
          .product_operands = {0, 1, 2, 8},
          .flops = flops<4>};
}

}  // namespace graph
}  // namespace levin
