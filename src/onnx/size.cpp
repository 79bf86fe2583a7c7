#include "onnx/size.hpp"

namespace levin::onnx {
namespace {

using Parabola = std::array<std::int64_t, 3>;

// The coefficients of the parabola that has `y` at x, x + 1 and x + 2.
Parabola parabola_through(std::int64_t x, const Parabola& y) {
  const std::int64_t square = (y[2] - 2 * y[1] + y[0]) / 2;
  const std::int64_t linear = y[1] - y[0] - square * (2 * x + 1);
  return {y[0] - (linear + square * x) * x, linear, square};
}

std::int64_t value_at(const Parabola& parabola, std::int64_t x) {
  return parabola[0] + (parabola[1] + parabola[2] * x) * x;
}

}  // namespace

Size Size::product(int examples_power, int length_power) {
  Size size;
  size.terms.at(examples_power).at(length_power) = 1;
  return size;
}

std::optional<Size> Size::through(std::span<const std::int64_t> values) {
  const BatchSize first = kTracedSizes.front();
  std::array<Parabola, 3> by_length{};
  for (std::size_t row = 0; row < 3; ++row)
    by_length[row] =
        parabola_through(first.length, {values[3 * row], values[3 * row + 1], values[3 * row + 2]});
  Size size;
  for (std::size_t power = 0; power < 3; ++power) {
    const Parabola by_examples =
        parabola_through(first.examples, {by_length[0][power], by_length[1][power], by_length[2][power]});
    for (std::size_t row = 0; row < 3; ++row) size.terms[row][power] = by_examples[row];
  }
  for (std::size_t index = 0; index < kTracedSizes.size(); ++index) {
    Parabola at_length{};
    for (std::size_t row = 0; row < 3; ++row)
      at_length[row] = value_at(size.terms[row], kTracedSizes[index].length);
    if (value_at(at_length, kTracedSizes[index].examples) != values[index]) return std::nullopt;
  }
  return size;
}

Size Size::plus(std::int64_t number) const {
  Size sum = *this;
  sum.terms[0][0] += number;
  return sum;
}

}  // namespace levin::onnx
