#include <fmt/core.h>

#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/node.hpp"
#include "graph/tracing.hpp"

namespace levin {

using graph::make;
using graph::Op;

namespace {

// Finite, so that a gradient of zero times it is zero.
constexpr double kLowest = -1e30;

Tensor reduce(Op op, std::string_view name, const TensorArg& x, int axis) {
  const graph::At at(x);
  axis = graph::checked_axis(name, x, axis);
  if (x.dtype() == DType::u32) graph::refuse_operands(name, {x}, "cast it to i32 or f32 first");
  if (op == Op::reduce_max && x.dim(axis) == 0) graph::refuse_operands(name, {x}, "the axis is empty");
  const DType dtype = graph::promote(x.dtype(), DType::i32);
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  if (x.dim(axis) == 1) return reshape(cast(x, dtype), shape);
  Tensor values = cast(x, dtype);
  if (graph::spans_batch(x, axis)) {
    const bool is_whole_batch = graph::keys_of(x).size() == x.dim(axis);
    values = op == Op::reduce_sum && is_whole_batch
                 ? graph::zero_padding(values)
                 : graph::fill_padding(values, axis, full({}, op == Op::reduce_sum ? 0 : kLowest, dtype));
  }
  return make(op, {values}, {dtype, shape}, {.axis = axis});
}

// What a softmax along `axis` takes in.
Tensor scores_of(std::string_view name, const Tensor& x, int axis) {
  return graph::fill_padding(x, graph::checked_axis(name, x, axis), kLowest);
}

// Of scores, whose padding adds nothing. A line that is all padding must not give zero.
Tensor total_of(const Tensor& weights, int axis) {
  const graph::Unwatched unwatched;
  return sum(weights, axis);
}

// The shift keeps `exp` in range and cancels from every result, so it needs no gradient.
Tensor peak(const Tensor& x, int axis) { return expand_dims(max(stop_gradient(x), axis), axis); }

}  // namespace

Tensor sum(const Tensor& x) {
  return sum(reshape(x.size() == 1 ? graph::zero_padding(x) : x, {x.size()}), 0);
}
Tensor sum(const TensorArg& x, int axis) { return reduce(Op::reduce_sum, "sum", x, axis); }
Tensor max(const TensorArg& x, int axis) { return reduce(Op::reduce_max, "max", x, axis); }

Tensor min(const TensorArg& x, int axis) {
  const graph::At at(x);
  return -reduce(Op::reduce_max, "min", -x, axis);
}

Tensor mean(const TensorArg& x, int axis) {
  const graph::At at(x);
  const Tensor total = sum(x, axis);
  const Tensor ignored = graph::is_ignored(x);
  if (!ignored.defined() && !graph::spans_batch(x, axis)) return total / x.dim(axis);
  const Tensor counted = ignored.defined() ? logical_not(ignored) : full(x.shape(), 1);
  return total / maximum(sum(graph::with_keys_of(x, cast(counted, DType::f32)), axis), 1.0);
}

// Counting down from the end makes the first peak the largest, and the last index the answer for NaN.
Tensor argmax(const Tensor& x, int axis) {
  axis = graph::checked_axis("argmax", x, axis);
  const std::int64_t last = x.dim(axis) - 1;
  const Tensor from_end = last - graph::indices_along(x.shape(), axis);
  return last - max(where(equal(x, peak(x, axis)), from_end, 0), axis);
}

Tensor logsumexp(const Tensor& x, int axis) {
  const Tensor scores = scores_of("logsumexp", x, axis);
  const Tensor highest = peak(scores, axis);
  const Tensor total = total_of(exp(scores - highest), axis);
  return log(total) + reshape(highest, total.shape());
}

Tensor softmax(const Tensor& x, int axis) {
  const Tensor scores = scores_of("softmax", x, axis);
  const Tensor weights = exp(scores - peak(scores, axis));
  return weights * expand_dims(1.0 / total_of(weights, axis), axis);
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Tensor scores = scores_of("log_softmax", x, axis);
  const Tensor shifted = scores - peak(scores, axis);
  return shifted - expand_dims(log(total_of(exp(shifted), axis)), axis);
}

ValuesAndIndices top_k(const TensorArg& x, std::int64_t k) {
  const graph::At at(x);
  if (x.rank() == 0 || k < 1 || k > x.dim(-1))
    graph::refuse_operands("top_k", {x}, fmt::format("its last axis does not have the {} largest", k));
  const Tensor rows = graph::as_rows(scores_of("top_k", x, -1));
  const Tensor indices = reshape(make(Op::top_indices, {rows}, {DType::i32, {rows.dim(0), k}}),
                                 graph::resized(x.shape(), x.rank() - 1, k));
  return {take_along_rows(x, indices), indices};
}

Tensor graph::all_reduce(const Tensor& x) {
  return make(Op::all_reduce, {cast(x, DType::f32)}, {DType::f32, x.shape()});
}

Tensor graph::reduce_scatter(const Tensor& rows) {
  return make(Op::reduce_scatter, {cast(rows, DType::f32)}, {DType::f32, {1, rows.dim(1)}});
}

Tensor graph::all_gather(const Tensor& row, int replicas) {
  return make(Op::all_gather, {cast(row, DType::f32)}, {DType::f32, {replicas, row.dim(1)}});
}

}  // namespace levin
