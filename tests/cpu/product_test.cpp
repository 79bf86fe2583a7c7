#include "cpu/simd/product.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "core/random.hpp"

namespace levin::cpu {
namespace {

// Small whole numbers, whose products and sums are exact in any order. Nothing follows the last one.
class Operand {
 public:
  Operand(std::int64_t rows, std::int64_t columns, std::uint64_t seed) {
    const bool by_columns = random::draw64(seed, 0) % 2 == 0;
    const std::int64_t inner = by_columns ? rows : columns;
    const auto stride = inner + static_cast<std::int64_t>(random::draw64(seed, 1) % 3);
    Array values(DType::f32, {((by_columns ? columns : rows) - 1) * stride + inner});
    for (std::uint64_t i = 3; float& value : values.mutable_values<float>())
      value = static_cast<float>(random::draw64(seed, i++) % 15) - 7;
    values_ = values.cast(random::draw64(seed, 2) % 2 == 0 ? DType::f32 : DType::bf16);
    matrix_ = {values_.bytes().data(),  values_.dtype(),        rows, columns,
               by_columns ? 1 : stride, by_columns ? stride : 1};
  }

  const Matrix& matrix() const { return matrix_; }
  double at(std::int64_t row, std::int64_t column) const {
    return values_.at(row * matrix_.row_stride + column * matrix_.column_stride);
  }

 private:
  Array values_;
  Matrix matrix_;
};

// Where the processor has no instruction for bf16, this covers the other kernel.
TEST(Product, OfBf16FactorsIsRightForEveryShapeAndLayout) {
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const auto size = [&](std::uint64_t which, std::uint64_t most) {
      return static_cast<std::int64_t>(1 + random::draw64(seed, which) % most);
    };
    const std::int64_t rows = size(0, 60);
    const std::int64_t depth = size(1, seed % 10 == 0 ? 900 : 70);
    const std::int64_t columns = size(2, 140);
    const Operand a(rows, depth, 1000 + seed);
    const Operand b(depth, columns, 2000 + seed);
    std::vector<float> left(simd::packed_floats(rows, depth));
    std::vector<float> right(simd::packed_floats(depth, columns));
    const std::int64_t stride = columns + 1;
    std::vector<float> c(rows * stride, 5);

    const bool accumulate = seed % 3 == 0;
    const simd::Panels panels = simd::pack(b.matrix(), right.data(), DType::bf16);
    simd::multiply(simd::as_left_of(panels, a.matrix(), left.data()), panels, {c.data(), stride, accumulate});
    for (std::int64_t i = 0; i < std::ssize(c); ++i) {
      const bool is_inside = i % stride < columns;
      double expected = accumulate || !is_inside ? 5 : 0;
      for (std::int64_t k = 0; is_inside && k < depth; ++k)
        expected += a.at(i / stride, k) * b.at(k, i % stride);
      ASSERT_EQ(c[i], expected) << "seed " << seed << " at " << i;
    }
  }
}

}  // namespace
}  // namespace levin::cpu
