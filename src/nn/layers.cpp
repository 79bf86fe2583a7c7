#include "levin/layers.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin {
namespace {

Tensor bias_for(const Scope& scope, std::int64_t outputs, bool is_wanted) {
  return is_wanted ? scope.parameter("bias", {outputs}, Init::zeros()) : Tensor();
}

Tensor filters(const Scope& scope, std::int64_t inputs, std::int64_t outputs, Shape kernel,
               const ConvOptions& options) {
  if (options.groups < 1 || inputs % options.groups != 0 || outputs % options.groups != 0) {
    refuse("the convolution {} cannot divide {} inputs and {} outputs into {} groups", scope.path(), inputs,
           outputs, options.groups);
  }
  kernel.insert(kernel.begin(), inputs / options.groups);
  const Init usual = Init::uniform(1 / std::sqrt(element_count(kernel)));
  kernel.insert(kernel.begin(), outputs);
  return scope.parameter("weight", kernel, options.init.value_or(usual));
}

}  // namespace

Linear::Linear(const Scope& scope, std::int64_t inputs, std::int64_t outputs, const LinearOptions& options)
    : weight(scope.parameter("weight", {outputs, inputs},
                             options.init.value_or(Init::uniform(1 / std::sqrt(inputs))))),
      bias(bias_for(scope, outputs, options.bias)) {}

Embedding::Embedding(const Scope& scope, std::int64_t count, std::int64_t width, Init init)
    : weight(scope.parameter("weight", {count, width}, init)) {}

Tensor Embedding::operator()(const TensorArg& ids) const {
  const graph::At at(ids);
  Tensor rows;
  {
    const graph::Unwatched unwatched;
    rows = take(weight, ids);
  }
  if (graph::TraceNotes* notes = graph::Tracing::notes())
    notes->choices.push_back({ids, weight.dim(0), graph::source_name(weight)});
  return graph::note_layer("Embedding", weight, rows);
}

Conv1d::Conv1d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, int kernel,
               const ConvOptions& options)
    : weight(filters(scope, inputs, outputs, {kernel}, options)),
      bias(bias_for(scope, outputs, options.bias)),
      options{options.stride, options.padding, options.dilation, options.groups} {}

Conv2d::Conv2d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, PerAxis kernel,
               const ConvOptions& options)
    : weight(filters(scope, inputs, outputs, {kernel.height, kernel.width}, options)),
      bias(bias_for(scope, outputs, options.bias)),
      options{options.stride, options.padding, options.dilation, options.groups} {}

LayerNorm::LayerNorm(const Scope& scope, std::int64_t width, double epsilon)
    : weight(scope.parameter("weight", {width}, Init::ones())),
      bias(scope.parameter("bias", {width}, Init::zeros())),
      epsilon(epsilon) {}

SelfAttention::SelfAttention(const Scope& scope, std::int64_t width, const SelfAttentionOptions& options)
    : scope(scope),
      options(options),
      query(scope / "query", width, width, {.init = options.init}),
      key(scope / "key", width, width, {.init = options.init}),
      value(scope / "value", width, width, {.init = options.init}) {
  if (options.heads < 1 || width % options.heads != 0) {
    refuse("the attention {} cannot divide a width of {} among {} heads", scope.path(), width, options.heads);
  }
}

Tensor SelfAttention::operator()(const Step& step, const TensorArg& x, const Tensor& segments) const {
  const graph::At at(x);
  AttentionOptions how{.heads = options.heads, .segments = segments, .causal = options.causal};
  if (step.training() && options.dropout != 0) {
    how.dropout = options.dropout;
    how.seed = step.seed(scope);
  }
  // Named, so that the order of the graph does not depend on the compiler's order of arguments.
  const Tensor queries = query(x);
  const Tensor keys = key(x);
  return attention(queries, keys, value(x), how);
}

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

Tensor LSTM::operator()(const TensorArg& x) const {
  const graph::At at(x);
  const Tensor& first = layers.at(0).at(0).weight_ih;
  if (x.rank() != 3 || x.dim(2) != first.dim(1) || x.size() == 0)
    graph::refuse_operands("LSTM", {x, first}, "it needs [rows, length, inputs] and [4 * width, inputs]");
  const Tensor segments = graph::sequences_of(x);
  if (graph::spans_batch(x, 2) || (graph::spans_batch(x, 1) && !graph::is_segments(segments)))
    graph::note_mixing("LSTM");
  Tensor states = x;
  for (const std::vector<Direction>& directions : layers) {
    const graph::Unwatched unwatched;
    std::vector<Tensor> own;
    for (const Direction& weights : directions) {
      const Tensor gates = linear(states, weights.weight_ih, weights.bias_ih + weights.bias_hh);
      own.push_back(graph::lstm(gates, weights.weight_hh, segments, !own.empty()));
    }
    states = concatenate(own, 2);
  }
  return graph::note_layer("LSTM", first, states);
}

Tensor dropout(const Step& step, const Scope& site, const Tensor& x, double rate) {
  return step.training() && rate != 0 ? dropout(x, rate, step.seed(site)) : x;
}

}  // namespace levin
