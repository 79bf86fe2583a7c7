#include "levin/layers.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "graph/cross_attention.hpp"
#include "graph/tracing.hpp"

namespace levin {
namespace {

Tensor bias_for(const Scope& scope, std::int64_t outputs, bool is_wanted) {
  return is_wanted ? scope.parameter("bias", {outputs}, Init::zeros()) : Tensor();
}

// The weight is [first, second / groups, kernel...]. A transposed convolution has its inputs first.
Tensor filters(const Scope& scope, std::int64_t first, std::int64_t second, Shape kernel, int groups,
               const std::optional<Init>& init) {
  if (groups < 1 || first % groups != 0 || second % groups != 0) {
    refuse("the convolution {} cannot divide {} and {} channels into {} groups", scope.path(), second, first,
           groups);
  }
  kernel.insert(kernel.begin(), second / groups);
  const Init usual = Init::uniform(1 / std::sqrt(element_count(kernel)));
  kernel.insert(kernel.begin(), first);
  return scope.parameter("weight", kernel, init.value_or(usual));
}

void check_heads(const Scope& scope, std::int64_t width, int heads) {
  if (heads < 1 || width % heads != 0)
    refuse("the attention {} cannot divide a width of {} among {} heads", scope.path(), width, heads);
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
    : weight(filters(scope, outputs, inputs, {kernel}, options.groups, options.init)),
      bias(bias_for(scope, outputs, options.bias)),
      options{options.stride, options.padding, options.dilation, options.groups} {}

Conv2d::Conv2d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, PerAxis kernel,
               const ConvOptions& options)
    : weight(filters(scope, outputs, inputs, {kernel.height, kernel.width}, options.groups, options.init)),
      bias(bias_for(scope, outputs, options.bias)),
      options{options.stride, options.padding, options.dilation, options.groups} {}

ConvTranspose1d::ConvTranspose1d(const Scope& scope, std::int64_t inputs, std::int64_t outputs, int kernel,
                                 const ConvTransposeOptions& options)
    : weight(filters(scope, inputs, outputs, {kernel}, options.groups, options.init)),
      bias(bias_for(scope, outputs, options.bias)),
      options{options.stride, options.padding, options.output_padding, options.dilation, options.groups} {}

ConvTranspose2d::ConvTranspose2d(const Scope& scope, std::int64_t inputs, std::int64_t outputs,
                                 PerAxis kernel, const ConvTransposeOptions& options)
    : weight(filters(scope, inputs, outputs, {kernel.height, kernel.width}, options.groups, options.init)),
      bias(bias_for(scope, outputs, options.bias)),
      options{options.stride, options.padding, options.output_padding, options.dilation, options.groups} {}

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
  check_heads(scope, width, options.heads);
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

CrossAttention::CrossAttention(const Scope& scope, std::int64_t width, const CrossAttentionOptions& options)
    : scope(scope),
      options(options),
      query(scope / "query", width, width, {.init = options.init}),
      key(scope / "key", options.memory_width.value_or(width), width, {.init = options.init}),
      value(scope / "value", options.memory_width.value_or(width), width, {.init = options.init}) {
  check_heads(scope, width, options.heads);
}

Tensor CrossAttention::operator()(const Step& step, const TensorArg& x, const Tensor& memory,
                                  const Tensor& mask) const {
  const graph::At at(x);
  graph::CrossAttentionSettings how{.heads = options.heads, .mask = mask};
  if (step.training() && options.dropout != 0) {
    how.dropout = options.dropout;
    how.seed = step.seed(scope);
  }
  const Tensor queries = query(x);
  const Tensor keys = key(memory);
  return graph::cross_attention(queries, keys, value(memory), how);
}

Tensor dropout(const Step& step, const Scope& site, const Tensor& x, double rate) {
  return step.training() && rate != 0 ? dropout(x, rate, step.seed(site)) : x;
}

}  // namespace levin
