#include <cmath>

#include "core/fail.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"
#include "levin/layers.hpp"

namespace levin {
namespace {

// The sequences in `x` [rows, length, ...]: the examples among a batch's tokens, or else the rows.
class Sequences {
 public:
  explicit Sequences(const Tensor& x) : segments_(graph::sequences_of(x)) {
    if (const graph::TraceNotes::Tokens* tokens = graph::tokens_along(x, 1)) keys_ = tokens->sequence_keys;
  }

  const Tensor& segments() const { return segments_; }
  std::int64_t count() const { return keys_.defined() ? keys_.size() : segments_.dim(0); }

  // From [sequences or 1, width] to [rows, length, width].
  Tensor to_tokens(const Tensor& x) const {
    if (keys_.defined() && x.dim(0) > 1) return take(x, segments_ - 1);
    return broadcast_to(expand_dims(x, 1), {segments_.dim(0), segments_.dim(1), x.dim(1)});
  }

  // From [rows, length, width] to [sequences, width], at the token that a direction reads last.
  Tensor at_ends(const Tensor& x, bool reversed) const {
    if (!keys_.defined()) {
      const std::int64_t end = reversed ? 0 : x.dim(1) - 1;
      return flatten(slice(x, 1, end, end + 1));
    }
    const Tensor goes_on = graph::shift_within(segments_, segments_ > 0, 1, reversed ? 1 : -1);
    // The other tokens fall into row 0, which is cut off.
    const Tensor rows = scatter_add(full({count() + 1, x.dim(2)}, 0), where(goes_on, 0, segments_), x);
    return graph::with_keys(slice(rows, 0, 1, count() + 1), keys_);
  }

 private:
  Tensor segments_;
  Tensor keys_;  // No tensor if the sequences are the rows.
};

// [sequences or 1, layers * directions, 2 * width], as the operation has its states.
Tensor joined(const LSTMState& state, const Shape& shape) {
  const Shape shared = graph::resized(shape, 0, 1);
  std::vector<Tensor> parts;
  for (const Tensor& part : {state.hidden, state.cell}) {
    if (part.defined() && part.shape() != shape && part.shape() != shared) {
      graph::refuse_operands(
          "LSTM", {part},
          fmt::format("a state must be [sequences, layers * directions, width], here {}", to_string(shape)));
    }
    parts.push_back(part.defined() ? cast(part, DType::f32) : full(shared, 0));
  }
  const Shape common = graph::common_shape("LSTM", parts);
  for (Tensor& part : parts) part = broadcast_to(part, common);
  return concatenate(parts, 2);
}

}  // namespace

LSTM::LSTM(const Scope& scope, std::int64_t inputs, std::int64_t width, const LSTMOptions& options) {
  if (options.layers < 1)
    refuse("the LSTM {} needs at least one layer, not {}", scope.path(), options.layers);
  const Init init = Init::uniform(1 / std::sqrt(width));
  layers.resize(options.layers);
  for (int layer = 0; layer < options.layers; ++layer) {
    for (int direction = 0; direction < (options.bidirectional ? 2 : 1); ++direction) {
      const auto parameter = [&](std::string_view name, const Shape& shape) {
        return scope.parameter(fmt::format("{}_l{}{}", name, layer, direction == 1 ? "_reverse" : ""), shape,
                               init);
      };
      layers[layer].push_back({parameter("weight_ih", {4 * width, inputs}),
                               parameter("weight_hh", {4 * width, width}), parameter("bias_ih", {4 * width}),
                               parameter("bias_hh", {4 * width})});
    }
    inputs = width * std::ssize(layers[layer]);
  }
}

LSTMResult LSTM::operator()(const TensorArg& x, const LSTMState& initial) const {
  const graph::At at(x);
  const Direction& first = layers.at(0).at(0);
  if (x.rank() != 3 || x.dim(2) != first.weight_ih.dim(1) || x.size() == 0) {
    graph::refuse_operands("LSTM", {x, first.weight_ih},
                           "it needs [rows, length, inputs] and [4 * width, inputs]");
  }
  const Sequences sequences(x);
  if (graph::spans_batch(x, 2) || (graph::spans_batch(x, 1) && !graph::is_segments(sequences.segments())))
    graph::note_mixing("LSTM");
  const std::int64_t width = first.weight_hh.dim(1);
  const Tensor starts =
      joined(initial, {sequences.count(), std::ssize(layers) * std::ssize(layers[0]), width});

  Tensor output = x;
  std::vector<Tensor> ends;
  for (const std::vector<Direction>& directions : layers) {
    const graph::Unwatched unwatched;
    std::vector<Tensor> hidden;
    for (const Direction& weights : directions) {
      const bool reversed = !hidden.empty();
      const Tensor gates = linear(output, weights.weight_ih, weights.bias_ih + weights.bias_hh);
      const Tensor start = flatten(slice(starts, 1, std::ssize(ends), std::ssize(ends) + 1));
      const Tensor states =
          graph::lstm(gates, weights.weight_hh, sequences.segments(), sequences.to_tokens(start), reversed);
      hidden.push_back(slice(states, 2, 0, width));
      ends.push_back(expand_dims(sequences.at_ends(states, reversed), 1));
    }
    output = concatenate(hidden, 2);
  }
  const Tensor last = concatenate(ends, 1);
  return {graph::note_layer("LSTM", first.weight_ih, output),
          {slice(last, 2, 0, width), slice(last, 2, width, 2 * width)}};
}

}  // namespace levin
