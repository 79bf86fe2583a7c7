// Operations that move elements along an axis, made of the primitives of ops_shape.cpp.

#include <algorithm>
#include <numeric>

#include "graph/free_sizes.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin {

using graph::refuse_operands;

namespace {

Tensor moved(const Tensor& x, int axis, std::int64_t places) {
  const std::int64_t size = x.dim(axis);
  if (graph::FreeSizes::are_wanted()) {
    // Padding first also suits an axis that is shorter than the move.
    return places >= 0 ? slice(pad(x, axis, places, 0), axis, 0, size)
                       : slice(pad(x, axis, 0, -places), axis, -places, size - places);
  }
  places = std::clamp(places, -size, size);
  return places >= 0 ? pad(slice(x, axis, 0, size - places), axis, places, 0)
                     : pad(slice(x, axis, -places, size), axis, 0, -places);
}

// A product with a triangle of ones, which is the same few nodes at any length.
Tensor running_sums_by_product(const Tensor& x, int axis) {
  const Tensor segments = graph::segments_along(x, axis);
  const graph::Unwatched unwatched;
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[axis], order.back());
  const Tensor places = arange(x.dim(axis));
  Tensor counts = expand_dims(places, 1) <= places;  // [terms, sums]
  Tensor terms = x;
  if (segments.defined()) {
    const Tensor own = transpose(segments, order);
    counts = counts & equal(expand_dims(own, -1), expand_dims(own, -2));
    terms = where(segments > 0, x, 0);
  }
  const Tensor lines = transpose(terms, order);
  const Tensor sums = reshape(matmul(expand_dims(lines, -2), counts), lines.shape());
  return graph::with_keys_of(x, cast(transpose(sums, order), x.dtype()));
}

}  // namespace

Tensor flatten(const TensorArg& x, int first) {
  const graph::At at(x);
  const auto merged = x.shape().begin() + graph::checked_axis("flatten", x, first);
  Shape shape(x.shape().begin(), merged);
  shape.push_back(element_count({merged, x.shape().end()}));
  return reshape(x, std::move(shape));
}

Tensor pad(const TensorArg& x, int axis, std::int64_t before, std::int64_t after, double value) {
  const graph::At at(x);
  axis = graph::checked_axis("pad", x, axis);
  if (before < 0 || after < 0) refuse_operands("pad", {x}, "it only adds elements: to drop some, use slice");
  const auto filler = [&](std::int64_t size) {
    return full(graph::resized(x.shape(), axis, size), value, x.dtype());
  };
  return concatenate({filler(before), x, filler(after)}, axis);
}

Tensor graph::shift_within(const Tensor& segments, const Tensor& x, int axis, std::int64_t places) {
  const Unwatched unwatched;
  const Tensor stays = equal(moved(segments, axis, places), segments);
  return with_keys_of(x, where(stays, moved(x, axis, places), full({}, 0, x.dtype())));
}

Tensor shift(const TensorArg& x, int axis, std::int64_t places) {
  const graph::At at(x);
  axis = graph::checked_axis("shift", x, axis);
  if (places == 0) return x;
  const Tensor segments = graph::segments_along(x, axis);
  return segments.defined() ? graph::shift_within(segments, x, axis, places)
                            : graph::with_keys_of(x, moved(x, axis, places));
}

// Hillis and Steele's scan: each round doubles the number of terms in a sum.
Tensor cumsum(const TensorArg& x, int axis) {
  const graph::At at(x);
  axis = graph::checked_axis("cumsum", x, axis);
  Tensor sums = cast(x, graph::promote(x.dtype(), DType::i32));
  if (graph::FreeSizes::are_wanted() && graph::spans_batch(x, axis))
    return running_sums_by_product(sums, axis);
  for (std::int64_t terms = 1; terms < x.dim(axis); terms *= 2) sums = sums + shift(sums, axis, terms);
  return sums;
}

Tensor one_hot(const TensorArg& labels, std::int64_t classes) {
  const graph::At at(labels);
  if (labels.dtype() != DType::i32) refuse_operands("one_hot", {labels}, "labels must be i32");
  graph::note_labels(labels, classes, {});
  return cast(equal(expand_dims(labels, -1), arange(classes)), DType::f32);
}

Tensor take_along_rows(const TensorArg& x, const Tensor& indices) {
  const graph::At at(x);
  if (x.rank() == 0 || x.size() == 0 || indices.dtype() != DType::i32 || indices.rank() != x.rank() ||
      graph::resized(indices.shape(), x.rank() - 1, x.dim(-1)) != x.shape()) {
    refuse_operands("take_along_rows", {x, indices}, "it needs [..., n] and i32 [..., k]");
  }
  const bool picks_from_batch = graph::spans_batch(x, -1);
  if (picks_from_batch) graph::note_mixing("take_along_rows");
  if (!graph::source_name(indices).empty()) graph::note_labels(indices, x.dim(-1), {});
  const graph::Unwatched unwatched;
  const std::int64_t width = x.dim(-1);
  const Tensor starts = reshape(arange(x.size() / width) * width, graph::resized(x.shape(), x.rank() - 1, 1));
  const Tensor taken = take(reshape(x, {-1}), starts + clamp(indices, 0, width - 1));
  return picks_from_batch || graph::keys_of(indices).defined() ? taken : graph::with_keys_of(x, taken);
}

}  // namespace levin
