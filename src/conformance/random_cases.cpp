// Graphs that nobody thought of: chains of operations that share values, so that fusion, reuse of memory and
// skipping of rows meet in every order.

#include <fmt/core.h>

#include <array>
#include <random>

#include "conformance/cases.hpp"
#include "levin/ops.hpp"

namespace levin::conformance {
namespace {

// Every value is a matrix of modest numbers, so that rounding errors stay small.
class RandomGraph {
 public:
  RandomGraph(unsigned seed, const Tensors& inputs) : draws_(seed), values_(inputs) {}

  Tensors outputs() {
    for (int count = 4 + below(14); count > 0; --count) values_.push_back(operation(recent()));
    return {values_.back(), take_rows(recent()), take_rows(values_[below(values_.size())])};
  }

 private:
  int below(std::size_t bound) { return static_cast<int>(draws_() % bound); }
  int next_seed() { return below(1000); }

  Tensor recent() { return values_[values_.size() - 1 - below(std::min<std::size_t>(3, values_.size()))]; }

  // Another value of this shape, if the graph has one.
  Tensor shaped(const Shape& shape) {
    const int start = below(values_.size());
    for (std::size_t i = 0; i < values_.size(); ++i) {
      const Tensor& value = values_[(start + i) % values_.size()];
      if (value.shape() == shape) return value;
    }
    return constant(uniform(shape, next_seed()));
  }

  Tensor broadcastable_to(const Tensor& x) {
    const int kind = below(4);
    const Tensor other = shaped(x.shape());
    return kind == 0 ? mean(other, 0) : kind == 1 ? expand_dims(mean(other, 1), 1) : other;
  }

  Tensor take_rows(const Tensor& x) {
    const auto rows = static_cast<int>(x.dim(0));
    return take(x, constant(integers({1 + rows / 4}, next_seed(), 0, rows)));
  }

  Tensor attend(const Tensor& x) {
    const Shape row{1, x.dim(0), x.dim(1)};
    const Tensor keys = reshape(shaped(x.shape()), row);
    const Tensor values = reshape(shaped(x.shape()), row);
    const AttentionOptions options{.heads = x.dim(1) % 2 == 0 ? 2 : 1, .causal = below(2) == 0};
    return reshape(attention(reshape(tanh(x), row), keys, values, options), x.shape());
  }

  Tensor operation(const Tensor& x) {
    const std::int64_t rows = x.dim(0);
    const std::int64_t width = x.dim(1);
    const double scale = 1 / static_cast<double>(width);
    switch (below(18)) {
      case 0: return (x + broadcastable_to(x)) * 0.7;
      case 1: return broadcastable_to(x) - x * 0.5;
      case 2: return tanh(x) * broadcastable_to(x);
      case 3: return x / (square(broadcastable_to(x)) + 1);
      case 4: return gelu(x);
      case 5: return sigmoid(x) + sin(x);
      case 6: return where(constant(uniform(x.shape(), next_seed())) > 0, x, broadcastable_to(x));
      case 7: return dropout(x, 0.25, static_cast<std::uint32_t>(next_seed()));
      case 8: return softmax(x, below(2));
      case 9: return transpose(x, {1, 0});
      case 10: return reshape(x, {width, rows});
      case 11: return concatenate({slice(x, 0, rows / 2, rows), slice(shaped(x.shape()), 0, 0, rows / 2)}, 0);
      case 12: return matmul(x, shaped({width, rows})) * scale;
      case 13: return linear(x, shaped({width, width}) * scale, mean(x, 0));
      case 14: return layer_norm(x, mean(shaped(x.shape()), 0) + 1, mean(x, 0), 0.5);
      case 15: return attend(x);
      case 16: {
        const Tensor indices = constant(integers({rows}, next_seed(), 0, static_cast<int>(rows)));
        return scatter_add(x, indices, shaped(x.shape()) * 0.3);
      }
      default: {
        const Tensor labels = constant(integers({rows}, next_seed(), -1, static_cast<int>(rows)));
        const Tensor loss = linear_cross_entropy(x, shaped(x.shape()) * scale, mean(x, 1), labels).loss;
        return x + expand_dims(loss, 1) * 0.1;
      }
    }
  }

  std::mt19937 draws_;
  Tensors values_;
};

}  // namespace

Case random_case(int seed) {
  constexpr std::array<std::int64_t, 7> kSizes{1, 2, 5, 16, 17, 34, 67};
  const Shape shape{kSizes[seed % 7], kSizes[seed / 7 % 7]};
  return {fmt::format("the random graph {}", seed),
          {uniform(shape, seed), uniform(shape, seed + 1), uniform({shape[1], shape[1]}, seed + 2)},
          [=](const Tensors& inputs) { return RandomGraph(seed, inputs).outputs(); }};
}

}  // namespace levin::conformance
