#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/node.hpp"
#include "graph/tracing.hpp"
#include "levin/losses.hpp"

namespace levin {

using graph::as_rows;
using graph::check_labels;
using graph::check_linear;
using graph::Op;
using graph::refuse_operands;

namespace {

Shape leading_axes(const Tensor& x) { return {x.shape().begin(), x.shape().end() - 1}; }

// [n, w] with the leading axes of `x` again.
Tensor with_leading_axes_of(const Tensor& x, const Tensor& rows) {
  return reshape(rows, graph::resized(x.shape(), x.rank() - 1, rows.dim(1)));
}

}  // namespace

Tensor graph::as_rows(const Tensor& x) {
  return reshape(cast(x, DType::f32), {element_count(leading_axes(x)), x.dim(-1)});
}

void graph::check_linear(std::string_view operation, const Tensor& x, const Tensor& weight,
                         const Tensor& bias) {
  if (x.rank() == 0 || weight.rank() != 2 || weight.dim(1) != x.dim(-1)) {
    refuse_operands(operation, {x, weight}, "it needs an input [..., in] and a weight [out, in]");
  }
  if (bias.defined() && bias.shape() != Shape{weight.dim(0)}) {
    refuse_operands(operation, {weight, bias}, "a weight [out, in] needs a bias [out]");
  }
}

void graph::check_labels(std::string_view operation, const Tensor& x, const Tensor& labels) {
  if (x.rank() == 0 || labels.dtype() != DType::i32 || labels.shape() != leading_axes(x)) {
    refuse_operands(operation, {x, labels}, "it needs one i32 label for each row of the first");
  }
}

Tensor graph::product(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b) {
  Shape shape = a.shape();
  shape[a.rank() - 2] = a.dim(transpose_a ? -1 : -2);
  shape[a.rank() - 1] = b.dim(transpose_b ? -2 : -1);
  const auto summed = [](const Tensor& x, int axis) { return spans_batch(x, axis) ? zero_padding(x) : x; };
  return make(Op::matmul, {summed(a, transpose_a ? -2 : -1), summed(b, transpose_b ? -1 : -2)},
              {DType::f32, shape}, {.transpose_a = transpose_a, .transpose_b = transpose_b});
}

Tensor matmul(const TensorArg& a, const Tensor& b) {
  const graph::At at(a);
  if (a.rank() < 2 || b.rank() < 2 || a.dim(-1) != b.dim(-2)) {
    refuse_operands("matmul", {a, b}, "it needs [..., m, k] and [..., k, n]");
  }
  if (b.rank() == 2)
    return with_leading_axes_of(a, graph::product(as_rows(a), cast(b, DType::f32), false, false));
  const Shape batch = graph::common_shape("matmul", {a, b}, 2);
  const auto batched = [&](const Tensor& x) {
    Shape shape = batch;
    shape.insert(shape.end(), {x.dim(-2), x.dim(-1)});
    return broadcast_to(cast(x, DType::f32), shape);
  };
  return graph::product(batched(a), batched(b), false, false);
}

Tensor linear(const TensorArg& x, const Tensor& weight, const Tensor& bias) {
  const graph::At at(x);
  check_linear("linear", x, weight, bias);
  const Tensor rows = graph::product(as_rows(x), cast(weight, DType::f32), false, true);
  return graph::note_layer("Linear", weight, with_leading_axes_of(x, bias.defined() ? rows + bias : rows));
}

Tensor cross_entropy(const Tensor& logits, const Tensor& labels) {
  check_labels("cross_entropy", logits, labels);
  return nll_loss(log_softmax(logits), labels);
}

}  // namespace levin
