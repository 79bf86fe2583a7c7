#include "cpu/simd/int8.hpp"

#include <gtest/gtest.h>

#include <vector>

#include "core/numbers.hpp"
#include "core/random.hpp"
#include "cpu/backend.hpp"
#include "cpu/onednn.hpp"
#include "cpu/simd/product.hpp"

namespace levin::cpu {
namespace {

using Multiply = void (*)(const simd::Int8Rows&, const simd::Int8Panels&, const Destination&);

// Every other case has only the extreme values, at which a sum in 16 bits would saturate.
void check_products(Multiply multiply, int limit, bool takes_bias) {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    std::uint64_t draws = 0;
    const auto below = [&](int count) { return static_cast<int>(random::draw64(seed, draws++) % count); };
    const auto between = [&](int low, int high) {
      return seed % 2 == 0 ? low + below(high - low + 1) : below(2) == 0 ? low : high;
    };
    const std::int64_t rows = 1 + below(20);
    const std::int64_t depth = 64 + 64 * below(3);
    const std::int64_t columns = 1 + below(140);
    const std::int64_t padded = round_up(columns, simd::kWidestPanel);
    const auto place = [&](std::int64_t k, std::int64_t column) {
      return column / 64 * 64 * depth + k / 4 * 256 + column % 64 * 4 + k % 4;
    };
    std::vector<std::uint8_t> a(rows * depth);
    for (std::uint8_t& byte : a) byte = between(1, 255);
    std::vector<std::int8_t> b(depth * padded);
    std::vector<std::int32_t> offsets(padded);
    std::vector<float> scales(padded);
    std::vector<float> bias(columns);
    for (std::int64_t column = 0; column < columns; ++column) {
      for (std::int64_t k = 0; k < depth; ++k) {
        b[place(k, column)] = static_cast<std::int8_t>(between(-limit, limit));
        offsets[column] -= 128 * b[place(k, column)];
      }
      scales[column] = 1.0F / static_cast<float>(1 + below(9));
      bias[column] = takes_bias && seed % 3 > 0 ? static_cast<float>(below(100)) : 0;
    }
    std::vector<float> row_scales(rows);
    for (float& scale : row_scales) scale = static_cast<float>(1 << below(4));

    const std::int64_t stride = columns + 1;
    std::vector<float> c(rows * stride, 5);
    multiply({a.data(), row_scales.data(), rows, depth}, {b.data(), scales.data(), offsets.data(), columns},
             {c.data(), stride, false, takes_bias && seed % 3 > 0 ? bias.data() : nullptr});
    for (std::int64_t row = 0; row < rows; ++row) {
      ASSERT_EQ(c[row * stride + columns], 5) << "seed " << seed;
      for (std::int64_t column = 0; column < columns; ++column) {
        int sum = 0;
        for (std::int64_t k = 0; k < depth; ++k) sum += (a[row * depth + k] - 128) * b[place(k, column)];
        const float scaled = static_cast<float>(sum) * scales[column];
        ASSERT_EQ(c[row * stride + column], scaled * row_scales[row] + bias[column]) << "seed " << seed;
      }
    }
  }
}

TEST(Int8Product, IsExactInEveryKernelThatThisProcessorHas) {
  for (const simd::Int8Kernel& kernel : simd::int8_kernels()) {
    SCOPED_TRACE(kernel.name);
    check_products(kernel.multiply, static_cast<int>(kernel.weight_limit), true);
  }
}

// These two are the calls that a processor with AMX makes.
TEST(OneDnn, ReadsPanelsOfBytes) {
  const auto multiply = [](const simd::Int8Rows& a, const simd::Int8Panels& b, const Destination& c) {
    std::vector<float> space(a.rows * b.columns);
    multiply_with_onednn(a, b, c, space.data());
  };
  check_products(multiply, static_cast<int>(simd::int8_kernels().front().weight_limit), false);
}

TEST(OneDnn, ReadsPanelsOfPairs) {
  if (!simd::multiplies_in_pairs(DType::bf16)) GTEST_SKIP() << "this processor has no bf16 instructions";
  std::vector<float> values(96 * 150);
  for (std::uint32_t i = 0; float& value : values) value = static_cast<float>(random::draw(1, i++) % 15) - 7;
  const Array narrow = Array(values).cast(DType::bf16);
  const Matrix a{narrow.bytes().data(), DType::bf16, 13, 96, 96};
  std::vector<float> space(simd::packed_floats(96, 150));
  const simd::Panels b = simd::pack({values.data(), DType::f32, 96, 150, 150}, space.data(), DType::bf16);
  std::vector<float> own(a.rows * 151);
  std::vector<float> theirs = own;
  simd::multiply(a, b, {own.data(), 151});
  multiply_with_onednn(a, b, {theirs.data(), 151}, values.data());
  EXPECT_EQ(own, theirs);
}

}  // namespace
}  // namespace levin::cpu
