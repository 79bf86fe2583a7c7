#include "levin/sampling.hpp"

#include <numbers>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "graph/draws.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin {
namespace {

// `stream` tells apart the draws that one operation makes for an element.
Tensor uniform(std::string_view operation, const Tensor& x, const Tensor& seed, std::uint32_t stream = 0) {
  if (!seed.defined() || graph::type_of(seed) != graph::Type{DType::u32, {}})
    refuse("{} needs a u32 scalar as its seed, such as step.seed(scope)", operation);
  const graph::Unwatched unwatched;
  const auto [row_seeds, offsets] = graph::draws_for(x, graph::draw(seed, stream));
  // The middle of one of 2^23 equal intervals is exact in f32, and has a finite logarithm.
  const Tensor interval = cast(graph::shift_right(graph::mix(row_seeds + offsets), 9), DType::i32);
  return graph::with_keys_of(x, (interval + 0.5) * 0x1p-23);
}

}  // namespace

graph::ElementDraws graph::draws_for(const Tensor& x, const Tensor& seed) {
  const int axes = keyed_axes(x);
  const Shape channels(x.shape().begin() + axes, x.shape().end());
  Tensor row_seeds = draw(seed, keys_of_leading(x, axes));
  while (row_seeds.rank() < x.rank()) row_seeds = expand_dims(row_seeds, -1);
  return {row_seeds, reshape(arange(element_count(channels)) * random::kGolden, channels)};
}

Tensor uniform_like(const TensorArg& x, const Tensor& seed) {
  const graph::At at(x);
  return uniform("uniform_like", x, seed);
}

// The transform of Box and Muller.
Tensor normal_like(const TensorArg& x, const Tensor& seed) {
  const graph::At at(x);
  const Tensor radius = sqrt(-2.0 * log(uniform("normal_like", x, seed, 1)));
  return radius * cos(2 * std::numbers::pi * uniform("normal_like", x, seed, 2));
}

Tensor bernoulli(const TensorArg& probabilities, const Tensor& seed) {
  const graph::At at(probabilities);
  return uniform("bernoulli", probabilities, seed) < probabilities;
}

// The largest of the logits plus Gumbel noise.
Tensor categorical(const TensorArg& logits, const Tensor& seed) {
  const graph::At at(logits);
  if (logits.rank() == 0) graph::refuse_operands("categorical", {logits}, "it needs [..., classes]");
  return argmax(logits - log(-log(uniform("categorical", logits, seed))));
}

}  // namespace levin
