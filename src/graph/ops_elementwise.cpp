#include <limits>

#include "core/random.hpp"
#include "graph/internal_ops.hpp"
#include "graph/node.hpp"
#include "graph/tracing.hpp"

namespace levin {

using graph::float_function;
using graph::is_integer;
using graph::make;
using graph::Op;

namespace {

Tensor binary(Op op, const TensorArg& a, const Tensor& b, DType operand_type, DType result_type) {
  const graph::At at(a);
  const Shape shape = graph::common_shape(name_of(op), {a, b});
  return make(op, {broadcast_to(cast(a, operand_type), shape), broadcast_to(cast(b, operand_type), shape)},
              {result_type, shape});
}

DType number_type(const Tensor& a, const Tensor& b) {
  return graph::promote(graph::promote(a.dtype(), b.dtype()), DType::i32);
}

Tensor arithmetic(Op op, const TensorArg& a, const Tensor& b) {
  return binary(op, a, b, number_type(a, b), number_type(a, b));
}

Tensor comparison(Op op, const TensorArg& a, const Tensor& b) {
  return binary(op, a, b, number_type(a, b), DType::boolean);
}

Tensor bitwise(Op op, const TensorArg& a, const Tensor& b) {
  const graph::At at(a);
  const DType dtype = graph::promote(a.dtype(), b.dtype());
  if (dtype == DType::f32) graph::refuse_operands(name_of(op), {a, b}, "it needs booleans or integers");
  return binary(op, a, b, dtype, dtype);
}

}  // namespace

Tensor operator-(const Tensor& x) { return x * -1; }
Tensor operator+(const TensorArg& a, const TensorArg& b) { return arithmetic(Op::add, a, b); }
Tensor operator-(const TensorArg& a, const TensorArg& b) { return arithmetic(Op::subtract, a, b); }
Tensor operator*(const TensorArg& a, const TensorArg& b) { return arithmetic(Op::multiply, a, b); }
Tensor operator/(const TensorArg& a, const TensorArg& b) {
  return binary(Op::divide, a, b, DType::f32, DType::f32);
}
Tensor maximum(const Tensor& a, const Tensor& b) { return arithmetic(Op::maximum, a, b); }
Tensor minimum(const Tensor& a, const Tensor& b) { return arithmetic(Op::minimum, a, b); }
Tensor clamp(const TensorArg& x, const Tensor& low, const Tensor& high) {
  const graph::At at(x);
  return minimum(maximum(x, low), high);
}

Tensor abs(const Tensor& x) { return x.dtype() == DType::i32 ? maximum(x, -x) : float_function(Op::abs, x); }
Tensor square(const Tensor& x) { return x * x; }
Tensor sqrt(const Tensor& x) { return float_function(Op::sqrt, x); }
Tensor exp(const Tensor& x) { return float_function(Op::exp, x); }
Tensor log(const Tensor& x) { return float_function(Op::log, x); }
Tensor sin(const Tensor& x) { return float_function(Op::sin, x); }
Tensor cos(const Tensor& x) { return float_function(Op::cos, x); }
Tensor tanh(const Tensor& x) { return float_function(Op::tanh, x); }
Tensor erf(const Tensor& x) { return float_function(Op::erf, x); }
Tensor relu(const Tensor& x) { return maximum(x, 0); }

// Neither tail overflows or loses digits, and the gradient is right at zero too.
Tensor sigmoid(const Tensor& x) {
  const Tensor negative = x < 0.0;
  const Tensor decay = exp(where(negative, x, -x));
  return where(negative, decay, 1.0) / (decay + 1.0);
}

Tensor silu(const TensorArg& x) {
  const graph::At at(x);
  return x * sigmoid(x);
}

Tensor softplus(const TensorArg& x) {
  const graph::At at(x);
  const Tensor negative = x < 0.0;
  return where(negative, 0.0, x) + log(exp(where(negative, x, -x)) + 1.0);
}

Tensor leaky_relu(const TensorArg& x, double slope) { return where(x > 0.0, x, x * slope); }

Tensor equal(const Tensor& a, const Tensor& b) { return comparison(Op::equal, a, b); }
Tensor operator<(const TensorArg& a, const TensorArg& b) { return comparison(Op::less, a, b); }
Tensor operator<=(const TensorArg& a, const TensorArg& b) { return comparison(Op::less_equal, a, b); }
Tensor operator>(const TensorArg& a, const TensorArg& b) { return b < a; }
Tensor operator>=(const TensorArg& a, const TensorArg& b) { return b <= a; }
Tensor is_finite(const Tensor& x) { return abs(x) < std::numeric_limits<double>::infinity(); }
Tensor operator&(const TensorArg& a, const TensorArg& b) { return bitwise(Op::bit_and, a, b); }
Tensor operator|(const TensorArg& a, const TensorArg& b) { return bitwise(Op::bit_or, a, b); }
Tensor operator^(const TensorArg& a, const TensorArg& b) { return bitwise(Op::bit_xor, a, b); }
Tensor logical_not(const Tensor& x) { return cast(x, DType::boolean) ^ true; }

Tensor where(const TensorArg& condition, const Tensor& if_true, const Tensor& if_false) {
  const graph::At at(condition);
  const Shape shape = graph::common_shape("where", {condition, if_true, if_false});
  const DType dtype = if_true.dtype() == if_false.dtype() ? if_true.dtype()
                                                          : graph::promote(if_true.dtype(), if_false.dtype());
  return make(Op::select,
              {broadcast_to(cast(condition, DType::boolean), shape),
               broadcast_to(cast(if_true, dtype), shape), broadcast_to(cast(if_false, dtype), shape)},
              {dtype, shape});
}

Tensor cast(const Tensor& x, DType dtype) {
  const DType from = x.dtype();
  if (from == dtype) return x;
  const graph::Node& node = graph::node_of(x);
  if (node.op == Op::splat && !(is_integer(from) && is_integer(dtype))) {
    return full(x.shape(), node.attributes.value, dtype);
  }
  const bool direct =
      from == DType::f32 || dtype == DType::f32 || (!graph::is_float(from) && is_integer(dtype));
  return make(Op::convert, {direct ? x : cast(x, DType::f32)}, {dtype, x.shape()});
}

Tensor stop_gradient(const Tensor& x) { return make(Op::stop_gradient, {x}, graph::type_of(x)); }

namespace graph {

DType promote(DType a, DType b) {
  if (is_float(a) || is_float(b)) return DType::f32;
  for (const DType wide : {DType::u32, DType::i32}) {
    if (a == wide || b == wide) return wide;
  }
  return DType::boolean;
}

Tensor float_function(Op op, const Tensor& x) {
  return make(op, {cast(x, DType::f32)}, {DType::f32, x.shape()});
}

Tensor shift_right(const Tensor& x, int bits) {
  return make(Op::shift_right, {cast(x, DType::u32)}, {DType::u32, x.shape()},
              {.value = static_cast<double>(bits)});
}

Tensor bitcast(const Tensor& x, DType dtype) { return make(Op::bitcast, {x}, {dtype, x.shape()}); }

// Noise in the 16 bits that are cut off carries into the kept ones with just the right odds. The index is
// built from a row and a column, so that no back end needs an array of the size of `x` for it.
Tensor round_stochastically(const Tensor& x, const Tensor& seed) {
  if (x.size() == 0) return cast(x, DType::bf16);
  const std::int64_t columns = x.rank() == 0 ? 1 : x.dim(-1);
  const Tensor values = reshape(cast(x, DType::f32), {-1, columns});
  const Tensor row_starts = indices_along(values.shape(), 0) * static_cast<std::uint32_t>(columns);
  const Tensor draws =
      mix((seed + row_starts * random::kGolden) + indices_along(values.shape(), 1) * random::kGolden);
  const Tensor rounded = bitcast((bitcast(values, DType::u32) + (draws & 0xffffU)) & 0xffff0000U, DType::f32);
  return reshape(cast(where(equal(values, values), rounded, values), DType::bf16), x.shape());
}

}  // namespace graph
}  // namespace levin
