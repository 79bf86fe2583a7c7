// What each elementwise primitive computes, in 64 bits.

#include <algorithm>
#include <bit>
#include <cmath>

#include "conformance/cases.hpp"
#include "core/fail.hpp"
#include "graph/internal_ops.hpp"
#include "graph/node.hpp"

namespace levin::conformance {
namespace {

using graph::is_integer;
using graph::Node;
using graph::Op;

// A function of one float. Its row is its reference, and makes its test case on [low, high].
struct Function {
  Op op;
  double (*reference)(double);
  float low, high;
};

constexpr auto kFunctions = std::to_array<Function>({
    {Op::abs, [](double x) { return std::abs(x); }, -3, 3},
    {Op::sqrt, [](double x) { return std::sqrt(x); }, 0.5, 4},
    {Op::exp, [](double x) { return std::exp(x); }, -3, 3},
    {Op::log, [](double x) { return std::log(x); }, 0.5, 4},
    {Op::sin, [](double x) { return std::sin(x); }, -3, 3},
    {Op::cos, [](double x) { return std::cos(x); }, -3, 3},
    {Op::tanh, [](double x) { return std::tanh(x); }, -3, 3},
    {Op::erf, [](double x) { return std::erf(x); }, -3, 3},
});

std::uint32_t bits_of(double integer) {
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(integer));
}

double from_bits(std::uint32_t bits, DType dtype) {
  if (dtype == DType::i32) return static_cast<std::int32_t>(bits);
  return bits;
}

double convert(double x, DType from, DType to) {
  if (is_integer(from) && is_integer(to)) return from_bits(bits_of(x), to);
  return graph::representable(x, to);
}

}  // namespace

double elementwise_result(const Node& node, double a, double b, double c) {
  for (const Function& function : kFunctions) {
    if (function.op == node.op) return function.reference(a);
  }
  const DType dtype = node.results[0].dtype;
  const bool wraps = is_integer(dtype);
  switch (node.op) {
    case Op::divide: return a / b;
    case Op::add: return wraps ? from_bits(bits_of(a) + bits_of(b), dtype) : a + b;
    case Op::subtract: return wraps ? from_bits(bits_of(a) - bits_of(b), dtype) : a - b;
    case Op::multiply: return wraps ? from_bits(bits_of(a) * bits_of(b), dtype) : a * b;
    case Op::maximum: return std::isnan(b) ? b : std::max(a, b);
    case Op::minimum: return std::isnan(b) ? b : std::min(a, b);
    case Op::equal: return a == b ? 1 : 0;
    case Op::less: return a < b ? 1 : 0;
    case Op::less_equal: return a <= b ? 1 : 0;
    case Op::bit_and: return from_bits(bits_of(a) & bits_of(b), dtype);
    case Op::bit_or: return from_bits(bits_of(a) | bits_of(b), dtype);
    case Op::bit_xor: return from_bits(bits_of(a) ^ bits_of(b), dtype);
    case Op::shift_right: return bits_of(a) >> static_cast<int>(node.attributes.value);
    case Op::select: return a != 0 ? b : c;
    case Op::convert: return convert(a, node.operands[0].dtype(), dtype);
    case Op::bitcast:
      if (dtype == DType::f32) return std::bit_cast<float>(bits_of(a));
      return std::bit_cast<std::uint32_t>(static_cast<float>(a));
    default: fail("the reference cannot evaluate {}", name_of(node.op));
  }
}

Case functions_case() {
  Case all{.name = "functions of one float"};
  for (const Function& function : kFunctions)
    all.values.push_back(uniform({3, 7}, 1, function.low, function.high));
  all.function = [](Tensors x) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = graph::float_function(kFunctions[i].op, x[i]);
    return x;
  };
  return all;
}

}  // namespace levin::conformance
