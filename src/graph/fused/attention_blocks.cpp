#include "graph/fused/attention_blocks.hpp"

#include <array>

#include "core/numbers.hpp"
#include "graph/internal_ops.hpp"

namespace levin::graph {
namespace {

constexpr int kSegments = 3;
constexpr int kRotation = 7;

// Gives the first `axes` axes other sizes.
Tensor regroup(const Tensor& x, int axes, Shape shape) {
  shape.insert(shape.end(), x.shape().begin() + axes, x.shape().end());
  return reshape(x, shape);
}

Tensor join_heads(const Tensor& x) { return reshape(x, {x.dim(0), x.dim(1), x.dim(2) * x.dim(3)}); }

}  // namespace

Tensor swap_heads(const Tensor& x) { return transpose(x, {0, 2, 1, 3}); }

AttentionBlocks::AttentionBlocks(const std::vector<Tensor>& operands, const Attributes& attributes,
                                 std::int64_t step)
    : operands_(operands),
      attributes_(attributes),
      rows_(operands[0].dim(0)),
      length_(operands[0].dim(1)),
      size_(length_ > 4 * round_up(attributes.window, step) ? round_up(attributes.window, step) : 0),
      count_(size_ > 0 ? divide_up(length_, size_) : 1) {}

Tensor AttentionBlocks::query() const {
  return with_head_axis(of_queries(cast(rotated(operands_[0], 1), operands_[0].dtype())));
}

Tensor AttentionBlocks::key() const {
  return with_head_axis(of_keys(cast(rotated(operands_[1], 1), operands_[1].dtype())));
}

Tensor AttentionBlocks::value() const { return with_head_axis(of_keys(operands_[2])); }

Tensor AttentionBlocks::cotangent(const Tensor& of_output) const {
  return with_head_axis(of_queries(without_padding(of_output)));
}

Tensor AttentionBlocks::output(const Tensor& mixed) const {
  return without_padding(from_queries(join_heads(mixed)));
}

std::vector<Tensor> AttentionBlocks::gradients(const Tensor& dquery, const Tensor& dkey,
                                               const Tensor& dvalue) const {
  return {rotated(from_queries(join_heads(dquery)), -1), rotated(from_keys(join_heads(dkey)), -1),
          from_keys(join_heads(dvalue))};
}

Tensor AttentionBlocks::visible() const {
  Tensor visible = equal(by_query(operands_[kSegments]), by_key(operands_[kSegments]));
  if (attributes_.causal) visible = visible & (distances() <= 0);
  if (attributes_.window > 0) visible = visible & (abs(distances()) <= attributes_.window);
  return visible;
}

Tensor AttentionBlocks::distances() const {
  if (size_ == 0) return arange(length_) - expand_dims(arange(length_), 1);
  return arange(3 * size_) - expand_dims(arange(size_) + static_cast<int>(size_), 1);
}

Tensor AttentionBlocks::by_query(const Tensor& x) const {
  return expand_dims(expand_dims(of_queries(x), 1), 3);
}

Tensor AttentionBlocks::by_key(const Tensor& x) const { return expand_dims(expand_dims(of_keys(x), 1), 1); }

Tensor AttentionBlocks::of_queries(const Tensor& x) const {
  return size_ == 0 ? x : regroup(pad(x, 1, 0, count_ * size_ - length_), 2, {rows_ * count_, size_});
}

Tensor AttentionBlocks::of_keys(const Tensor& x) const {
  if (size_ == 0) return x;
  const Tensor all = regroup(pad(x, 1, size_, (count_ + 1) * size_ - length_), 2, {rows_, count_ + 2, size_});
  const auto shifted = [&](int by) { return slice(all, 1, by, by + count_); };
  return regroup(concatenate({shifted(0), shifted(1), shifted(2)}, 2), 3, {rows_ * count_, 3 * size_});
}

Tensor AttentionBlocks::from_queries(const Tensor& x) const {
  return size_ == 0 ? x : slice(regroup(x, 2, {rows_, count_ * size_}), 1, 0, length_);
}

// Sums the three copies of each key.
Tensor AttentionBlocks::from_keys(const Tensor& x) const {
  if (size_ == 0) return x;
  Tensor total = 0.0;
  for (int third = 0; third < 3; ++third) {
    const Tensor part = regroup(slice(x, 1, third * size_, (third + 1) * size_), 2, {rows_, count_ * size_});
    total = total + pad(part, 1, third * size_, (2 - third) * size_);
  }
  return slice(total, 1, size_, size_ + length_);
}

Tensor AttentionBlocks::with_head_axis(const Tensor& x) const {
  return reshape(x, {x.dim(0), x.dim(1), attributes_.heads, x.dim(2) / attributes_.heads});
}

// Forwards for a `direction` of 1, and back for -1.
Tensor AttentionBlocks::rotated(const Tensor& x, double direction) const {
  const Tensor& rotation = operands_[kRotation];
  if (rotation.rank() == 0) return x;
  const std::int64_t half = rotation.dim(2) / 2;
  const auto halves = [&](const Tensor& y) {
    return std::array{slice(y, 3, 0, half), slice(y, 3, half, 2 * half)};
  };
  const auto [first, second] = halves(with_head_axis(cast(x, DType::f32)));
  const auto [cosines, sines] = halves(expand_dims(rotation, 2));
  const Tensor turn = sines * direction;
  return reshape(concatenate({first * cosines - second * turn, second * cosines + first * turn}, 3),
                 x.shape());
}

Tensor AttentionBlocks::without_padding(const Tensor& x) const {
  return where(expand_dims(equal(operands_[kSegments], 0), -1), full({}, 0, x.dtype()), x);
}

}  // namespace levin::graph
