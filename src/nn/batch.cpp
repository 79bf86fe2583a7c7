#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/node.hpp"
#include "nn/example_hash.hpp"
#include "nn/trace.hpp"

namespace levin {
namespace nn {

BatchInputs::BatchInputs(BatchLayout batch_layout) : layout(std::move(batch_layout)) {
  for (const Field& field : all_fields(layout)) {
    inputs.push_back(graph::input("batch/" + field.name, {field.dtype, layout.shape_of(field)}));
  }
}

const Tensor& BatchInputs::extra(Extra which) const {
  const std::size_t index = layout.fields.size() + static_cast<std::size_t>(which);
  if (index >= inputs.size())
    refuse("the model asks for the tokens of examples that have none: fill Example::tokens");
  return inputs[index];
}

Tensor BatchInputs::keyed(const Tensor& x, Per per) const {
  if (per == Per::example) return graph::with_keys(x, extra(Extra::example_keys));
  return graph::with_keys(x, extra(per == Per::token ? Extra::token_keys : Extra::target_keys));
}

void BatchInputs::announce() const {
  graph::TraceNotes* notes = graph::Tracing::notes();
  if (notes == nullptr) return;
  if (!is_split) notes->example_keys = extra(Extra::example_keys);
  if (layout.rows > 0)
    notes->tokens.push_back({extra(Extra::token_keys), extra(Extra::segments), extra(Extra::example_keys)});
}

}  // namespace nn

namespace {

using nn::Extra;
using nn::Per;

/// [rows, length, ...] as [rows * length, ...].
Tensor token_rows(std::string_view operation, const nn::BatchInputs& batch, const Tensor& x) {
  const Shape& tokens = batch.extra(Extra::segments).shape();
  if (x.rank() < 2 || x.dim(0) != tokens[0] || x.dim(1) != tokens[1]) {
    graph::refuse_operands(operation, {x}, fmt::format("the batch's tokens are {}", to_string(tokens)));
  }
  Shape shape(x.shape().begin() + 1, x.shape().end());
  shape[0] *= tokens[0];
  return reshape(x, std::move(shape));
}

void expect_example_rows(std::string_view operation, const nn::BatchInputs& batch, const Tensor& x) {
  if (x.rank() == 0 || x.dim(0) != batch.layout.examples)
    graph::refuse_operands(operation, {x}, fmt::format("the batch has {} examples", batch.layout.examples));
}

// An example's segment id is its index plus one, so the padding falls into a row that is cut off.
Tensor sum_by_example(const nn::BatchInputs& batch, const Tensor& token_rows) {
  Shape shape = token_rows.shape();
  shape[0] = batch.layout.examples + 1;
  const Tensor segments = reshape(batch.extra(Extra::segments), {-1});
  return slice(scatter_add(full(shape, 0), segments, token_rows), 0, 1, shape[0]);
}

}  // namespace

Example ExampleList::get(std::int64_t index, const Pass& /*pass*/) const {
  if (index < 0 || index >= size()) refuse("there is no example {} in a list of {}", index, size());
  return examples_[index];
}

std::uint64_t ExampleList::fingerprint() const { return nn::hash_of(examples_); }

void ExampleStream::skip(std::int64_t count) {
  for (std::int64_t done = 0; done < count; ++done) {
    if (!next()) refuse("the stream ended after {} examples, but the run had read {} of it", done, count);
  }
}

Tensor Batch::operator[](std::string_view field) const {
  const auto& fields = inputs_->layout.fields;
  std::string names;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].name == field) {
      if (inputs_->is_split && fields[i].per == Per::example)
        refuse("the field \"{}\" is of whole examples: take it from the batch before it was split", field);
      return inputs_->keyed(inputs_->inputs[i], fields[i].per);
    }
    names += fmt::format("{}\"{}\"", i == 0 ? "" : ", ", fields[i].name);
  }
  refuse("the model asks for the field \"{}\", but the examples have only {}", field, names);
}

bool Batch::has(std::string_view field) const {
  return std::any_of(inputs_->layout.fields.begin(), inputs_->layout.fields.end(),
                     [&](const nn::Field& other) { return other.name == field; });
}

Tensor Batch::segments() const { return inputs_->keyed(inputs_->extra(Extra::segments), Per::token); }

Tensor Batch::positions() const { return inputs_->keyed(inputs_->extra(Extra::positions), Per::token); }

Tensor Batch::first_tokens(const Tensor& x) const {
  const graph::Unwatched unwatched;
  const Tensor rows = token_rows("first_tokens", *inputs_, x);
  return inputs_->keyed(take(rows, inputs_->extra(Extra::first_tokens)), Per::example);
}

Tensor Batch::at_targets(const Tensor& x) const {
  const graph::Unwatched unwatched;
  const Tensor rows = token_rows("at_targets", *inputs_, x);
  return inputs_->keyed(take(rows, inputs_->extra(Extra::target_tokens)), Per::target);
}

Tensor Batch::mean_over_tokens(const Tensor& x) const {
  const Tensor ignored = graph::is_ignored(x);
  const graph::Unwatched unwatched;
  const Tensor rows = cast(token_rows("mean_over_tokens", *inputs_, x), DType::f32);
  const Tensor counted = ignored.defined() ? reshape(logical_not(ignored), rows.shape())
                                           : full(graph::resized(Shape(rows.rank(), 1), 0, rows.dim(0)), 1);
  const Tensor sums = sum_by_example(*inputs_, rows);
  return inputs_->keyed(sums / maximum(sum_by_example(*inputs_, counted), 1.0), Per::example);
}

Tensor Batch::last_tokens(const Tensor& x) const {
  const graph::Unwatched unwatched;
  const Tensor rows = token_rows("last_tokens", *inputs_, x);
  const Tensor lengths = cast(sum_by_example(*inputs_, full({rows.dim(0)}, 1)), DType::i32);
  return inputs_->keyed(take(rows, inputs_->extra(Extra::first_tokens) + lengths - 1), Per::example);
}

Tensor Batch::sum_over_tokens(const Tensor& x) const {
  const graph::Unwatched unwatched;
  const Tensor rows = cast(token_rows("sum_over_tokens", *inputs_, x), DType::f32);
  return inputs_->keyed(sum_by_example(*inputs_, rows), Per::example);
}

Tensor Batch::to_tokens(const Tensor& x) const {
  const graph::Unwatched unwatched;
  expect_example_rows("to_tokens", *inputs_, x);
  return inputs_->keyed(take(x, inputs_->extra(Extra::segments) - 1), Per::token);
}

Tensor Batch::places() const {
  if (inputs_->is_split) refuse("sequences have no places: use the batch before it was split");
  return inputs_->keyed(cast(inputs_->extra(Extra::example_keys), DType::i32) - 1, Per::example);
}

Tensor Batch::zeros(Shape shape) const {
  shape.insert(shape.begin(), inputs_->layout.examples);
  return inputs_->keyed(full(std::move(shape), 0), Per::example);
}

Batch Batch::split(const Tensor& starts) const {
  expect_example_rows("split", *inputs_, starts);
  if (starts.rank() != 2 || starts.dtype() != DType::i32)
    graph::refuse_operands("split", {starts}, "it needs i32 [examples, sequences]");
  std::optional<graph::Unwatched> unwatched(std::in_place);
  const auto count = static_cast<std::int32_t>(starts.dim(1));
  const Tensor segments = inputs_->extra(Extra::segments);
  const Tensor positions = inputs_->extra(Extra::positions);
  const Tensor own_starts = cast(to_tokens(starts), DType::f32);  // [rows, length, count]
  const Tensor has_begun = own_starts <= expand_dims(positions, 2);
  const Tensor begun = cast(sum(cast(has_begun, DType::f32), 2), DType::i32);
  const Tensor start = cast(max(where(has_begun, own_starts, 0.0), 2), DType::i32);

  const auto inputs = std::make_shared<nn::BatchInputs>(*inputs_);
  const auto extra = [&](Extra which) -> Tensor& {
    return inputs->inputs[inputs->layout.fields.size() + static_cast<std::size_t>(which)];
  };
  inputs->is_split = true;
  inputs->layout.examples *= count;
  extra(Extra::segments) = where(segments > 0, (segments - 1) * count + begun, 0);
  extra(Extra::positions) = where(segments > 0, positions - start, 0);
  extra(Extra::first_tokens) = reshape(expand_dims(extra(Extra::first_tokens), 1) + starts, {-1});
  // A sequence has the key of its first token. An empty one is padding.
  const auto at_first = [&](Extra which) {
    return take(reshape(extra(which), {-1}), extra(Extra::first_tokens));
  };
  const Tensor has_tokens = equal(at_first(Extra::segments), arange(inputs->layout.examples) + 1);
  extra(Extra::example_keys) = where(has_tokens, at_first(Extra::token_keys), 0U);
  // A node of its own, by which operations along the tokens tell the two batches apart.
  extra(Extra::token_keys) = stop_gradient(extra(Extra::token_keys));
  unwatched.reset();
  inputs->announce();

  Batch sequences(*inputs);
  sequences.split_inputs_ = inputs;
  return sequences;
}

}  // namespace levin
