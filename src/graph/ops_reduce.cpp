#include "graph/internal_ops.hpp"
#include "graph/node.hpp"

namespace levin {

using graph::make;
using graph::Op;

namespace {

Tensor reduce(Op op, std::string_view name, const Tensor& x, int axis) {
  axis = graph::checked_axis(name, x, axis);
  if (x.dtype() == DType::u32) graph::refuse_operands(name, {x}, "cast it to i32 or f32 first");
  if (op == Op::reduce_max && x.dim(axis) == 0) graph::refuse_operands(name, {x}, "the axis is empty");
  const DType dtype = graph::promote(x.dtype(), DType::i32);
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  if (x.dim(axis) == 1) return reshape(cast(x, dtype), shape);
  return make(op, {cast(x, dtype)}, {dtype, shape}, {.axis = axis});
}

// The shift keeps `exp` in range and cancels from every result, so it needs no gradient.
Tensor peak(const Tensor& x, int axis) { return expand_dims(max(stop_gradient(x), axis), axis); }

}  // namespace

Tensor sum(const Tensor& x) { return sum(reshape(x, {x.size()}), 0); }
Tensor sum(const Tensor& x, int axis) { return reduce(Op::reduce_sum, "sum", x, axis); }
Tensor max(const Tensor& x, int axis) { return reduce(Op::reduce_max, "max", x, axis); }

Tensor mean(const Tensor& x, int axis) {
  const Tensor total = sum(x, axis);
  return total / x.dim(axis);
}

// Counting down from the end makes the first peak the largest, and the last index the answer for NaN.
Tensor argmax(const Tensor& x, int axis) {
  axis = graph::checked_axis("argmax", x, axis);
  const std::int64_t last = x.dim(axis) - 1;
  const Tensor from_end = last - graph::indices_along(x.shape(), axis);
  return last - max(where(equal(x, peak(x, axis)), from_end, 0), axis);
}

Tensor logsumexp(const Tensor& x, int axis) {
  const Tensor shift = peak(x, axis);
  const Tensor total = sum(exp(x - shift), axis);
  return log(total) + reshape(shift, total.shape());
}

Tensor softmax(const Tensor& x, int axis) {
  const Tensor weights = exp(x - peak(x, axis));
  return weights * expand_dims(1.0 / sum(weights, axis), axis);
}

Tensor log_softmax(const Tensor& x, int axis) {
  const Tensor shifted = x - peak(x, axis);
  return shifted - expand_dims(log(sum(exp(shifted), axis)), axis);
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
