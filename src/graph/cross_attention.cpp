#include "graph/cross_attention.hpp"

#include <algorithm>
#include <cmath>

#include "graph/fused/attention_blocks.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin::graph {
namespace {

constexpr std::string_view kName = "CrossAttention";

// A score that no softmax gives any weight, and that `f16` can hold.
constexpr double kHidden = -3e4;

// cuDNN takes heads whose width is a multiple of this.
constexpr std::int64_t kAddedWidth = 8;

Tensor split_heads(const Tensor& x, int heads) { return reshape(x, {x.dim(0), x.dim(1), heads, -1}); }

// Both sides are the batch's tokens, so the fused operation serves, whose cost is that of each example alone.
// It has no mask for keys. So each head gets a further channel, whose product lowers the hidden keys' scores.
Tensor among_tokens(const Tensor& query, const Tensor& key, const Tensor& value, const Tensor& is_shown,
                    const AttentionOptions& options) {
  const std::int64_t width = query.dim(2) / options.heads;
  const auto widened = [&](const Tensor& x, const Tensor& channel) {
    const Tensor heads = split_heads(x, options.heads);
    const Tensor both = concatenate({heads, broadcast_to(channel, resized(heads.shape(), 3, 1))}, 3);
    return with_keys_of(query, flatten(pad(both, 3, 0, kAddedWidth - 1), 2));
  };
  // The operation divides by the root of the wider head's width.
  const double correction = std::sqrt(static_cast<double>(width + kAddedWidth) / static_cast<double>(width));
  const Tensor queries = widened(query * correction, 1.0);
  const Tensor keys = widened(key, expand_dims(where(is_shown, 0.0, kHidden), 3));
  const Tensor mixed = attention(queries, keys, widened(value, 0.0), options);
  return flatten(slice(split_heads(mixed, options.heads), 3, 0, width), 2);
}

// The queries or the memory, by their places [rows, length].
struct Side {
  Tensor owners;  // The number of each place's example from 1, and 0 at padding.
  Tensor keys;    // For dropout.
};

Side side_of_rows(const Tensor& x, const Tensor& example_keys) {
  const Tensor keyed = example_keys.defined() ? with_keys(x, example_keys) : x;
  return {broadcast_to(expand_dims(arange(x.dim(0)) + 1, 1), {x.dim(0), x.dim(1)}),
          keys_of_leading(keyed, 2)};
}

// The batch, or the one split from it, that has an example for each row of `x`.
const TraceNotes::Tokens* batch_with_rows_of(const Tensor& x) {
  const std::vector<TraceNotes::Tokens>& all = Tracing::notes()->tokens;
  const auto found =
      std::ranges::find(all, x.dim(0), [](const auto& own) { return own.sequence_keys.size(); });
  return found == all.end() ? nullptr : &*found;
}

// Scores all pairs of places in each of `rows` rows, and shows a query those of its own example.
Tensor by_pairs(const Tensor& query, const Tensor& key, const Tensor& value, const Side& asking,
                const Side& asked, std::int64_t rows, const CrossAttentionSettings& settings) {
  const std::int64_t width = query.dim(2) / settings.heads;
  const auto heads = [&](const Tensor& x) {
    return swap_heads(reshape(x, {rows, -1, settings.heads, width}));
  };
  const auto by_query = [&](const Tensor& x) { return reshape(x, {rows, 1, -1, 1}); };
  const auto by_key = [&](const Tensor& x) { return reshape(x, {rows, 1, 1, -1}); };
  const Tensor queries = heads(query);
  const Tensor scores = product(queries, heads(key), false, true) / std::sqrt(static_cast<double>(width));
  const Tensor is_owned = by_key(asked.owners > 0);
  const Tensor visible = equal(by_query(asking.owners), by_key(asked.owners)) & is_owned;
  Tensor probabilities = where(visible, softmax(where(visible, scores, kHidden)), 0.0);
  if (settings.dropout > 0) {
    const Tensor row_seeds =
        draw(draw(settings.seed, by_query(asking.keys)), indices_along(scores.shape(), 1));
    probabilities = drop(probabilities, row_seeds, mix(by_key(asked.keys)), settings.dropout);
  }
  return reshape(swap_heads(product(probabilities, heads(value), false, false)), query.shape());
}

// The keys [rows] of the examples that are the rows of either, or no tensor.
Tensor keys_of_rows(const Tensor& query, const Tensor& key) {
  for (const Tensor& x : {query, key}) {
    if (keys_of(x).defined() && keyed_axes(x) <= 1) return keys_of_leading(x, 1);
  }
  return {};
}

}  // namespace

Tensor cross_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                       const CrossAttentionSettings& settings) {
  if (query.rank() != 3 || key.rank() != 3 || query.size() == 0 || key.size() == 0)
    refuse_operands(kName, {query, key}, "both must be [rows, length, width]");
  const Shape places{key.dim(0), key.dim(1)};
  if (settings.mask.defined() && settings.mask.shape() != places)
    refuse_operands(kName, {key, settings.mask}, "the mask must have the memory's first two axes");
  check_dropout(kName, settings.dropout, settings.seed);

  const bool tokens_ask = tokens_along(query, 1) != nullptr;
  const bool tokens_are_asked = tokens_along(key, 1) != nullptr;
  if ((!tokens_ask && keyed_axes(query) > 1) || (!tokens_are_asked && keyed_axes(key) > 1))
    note_mixing(kName);
  // The sequences of a split batch see each other, as a target sees its source.
  const TraceNotes::Tokens* batch = tokens_ask && tokens_are_asked ? &Tracing::notes()->tokens.front()
                                    : tokens_ask                   ? batch_with_rows_of(key)
                                    : tokens_are_asked             ? batch_with_rows_of(query)
                                                                   : nullptr;
  if (batch == nullptr && (tokens_ask || tokens_are_asked || query.dim(0) != key.dim(0)))
    refuse_operands(kName, {query, key}, "each must be the batch's tokens, or have a row for each example");

  const Unwatched unwatched;
  const Tensor is_shown = settings.mask.defined() ? logical_not(equal(cast(settings.mask, DType::f32), 0.0))
                                                  : full(places, 1, DType::boolean);
  // What is hidden may hold anything, even NaN.
  const Tensor keys = where(expand_dims(is_shown, 2), key, 0.0);
  const Tensor values = where(expand_dims(is_shown, 2), value, 0.0);
  if (tokens_ask && tokens_are_asked) {
    const AttentionOptions options{.heads = settings.heads,
                                   .segments = batch->segments,
                                   .dropout = settings.dropout,
                                   .seed = settings.seed};
    return with_keys_of(query, among_tokens(query, keys, values, expand_dims(is_shown, 2), options));
  }

  const Tensor example_keys = batch != nullptr ? batch->sequence_keys : keys_of_rows(query, key);
  const Side asking = tokens_ask ? Side{batch->segments, batch->keys} : side_of_rows(query, example_keys);
  Side asked = tokens_are_asked ? Side{batch->segments, batch->keys} : side_of_rows(key, example_keys);
  asked.owners = where(is_shown, asked.owners, 0);
  // An example's tokens may lie in any row, so with tokens all is one row.
  const Tensor mixed =
      by_pairs(query, keys, values, asking, asked, batch != nullptr ? 1 : query.dim(0), settings);
  return tokens_ask || !example_keys.defined() ? with_keys_of(query, mixed) : with_keys(mixed, example_keys);
}

}  // namespace levin::graph
