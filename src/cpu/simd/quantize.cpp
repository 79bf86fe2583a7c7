#include "cpu/simd/quantize.hpp"

#include <bit>

#include "core/numbers.hpp"
#include "cpu/simd/targets.hpp"
#include "graph/int8.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/quantize.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

using graph::int8::kBlock;

constexpr std::int64_t kBlockVectors = kBlock / kLanes;

// Adding it rounds a small number, and leaves that in the low bits.
constexpr float kRounder = 0x1.8p23F;

// Each lane and the one `stride` away become their sum and their difference.
HWY_INLINE Floats butterfly(Floats x, Floats partners, int stride) {
  const auto is_second = hn::TestBit(hn::Iota(kI32, 0), hn::Set(kI32, stride));
  return hn::MulAdd(x, hn::IfThenElse(hn::RebindMask(kF32, is_second), splat(-1), splat(1)), partners);
}

template <class Vector>
HWY_INLINE Vector rotated_within(Vector x) {
  constexpr hn::DFromV<Vector> kTag;
  if constexpr (hn::MaxLanes(kTag) > 1) x = butterfly(x, hn::Reverse2(kTag, x), 1);
#if HWY_TARGET != HWY_SCALAR
  x = butterfly(x, hn::Shuffle1032(x), 2);
  if constexpr (hn::MaxLanes(kTag) > 4) x = butterfly(x, SwapAdjacentBlocks(x), 4);
  if constexpr (hn::MaxLanes(kTag) > 8) x = butterfly(x, ConcatLowerUpper(kTag, x, x), 8);
#endif
  return x;
}

// Magnitudes are compared as integers, among which a NaN is the largest.
HWY_INLINE Ints rotate_block(const float* from, float* to, Ints peaks) {
  Floats block[kBlockVectors];
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kBlockVectors; ++i) block[i] = rotated_within(load(from + i * kLanes));
#pragma GCC unroll 4
  for (int stage = 0; stage < std::countr_zero(std::uint64_t{kBlockVectors}); ++stage) {
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kBlockVectors; ++i) {
      const std::int64_t partner = i ^ (1 << stage);
      if (partner < i) continue;
      const Floats sum = hn::Add(block[i], block[partner]);
      block[partner] = hn::Sub(block[i], block[partner]);
      block[i] = sum;
    }
  }
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < kBlockVectors; ++i) {
    store(block[i], to + i * kLanes);
    peaks = hn::Max(peaks, hn::BitCast(kI32, hn::Abs(block[i])));
  }
  return peaks;
}

// Returns the largest magnitude.
HWY_INLINE float rotate_row(const float* row, std::int64_t width, float* to) {
  Ints peaks = hn::BitCast(kI32, splat(graph::int8::kLeastPeak));
  for (std::int64_t start = 0; start < width; start += kBlock) {
    const float* from = row + start;
    if (width - start < kBlock) {
      std::fill(std::copy(from, row + width, to + start), to + start + kBlock, 0.0F);
      from = to + start;
    }
    peaks = rotate_block(from, to + start, peaks);
  }
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(kI32, peaks)));
}

// Returns the sums of the lanes' integers.
HWY_INLINE Ints round_row(const float* row, std::int64_t width, float factor, float zero_point,
                          std::uint8_t* bytes) {
  constexpr hn::Rebind<std::uint8_t, hn::ScalableTag<float>> kU8;
  Ints sums = hn::Zero(kI32);
  for (std::int64_t start = 0; start < width; start += kBlock) {
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < kBlock; i += kLanes) {
      const Floats rounded = hn::MulAdd(load(row + start + i), splat(factor), splat(kRounder + zero_point));
      hn::StoreU(hn::TruncateTo(kU8, hn::BitCast(kU32, rounded)), kU8, bytes + start + i);
      sums = hn::Add(sums, hn::Sub(hn::BitCast(kI32, rounded), hn::BitCast(kI32, splat(kRounder))));
    }
  }
  return sums;
}

}  // namespace

// Each row is rounded one turn late, so that nothing waits for its peak.
void quantize_activations(const FloatRows& given, std::uint8_t* bytes, float* scales, float* space) {
  constexpr float kLimit = graph::int8::kLimit;
  const FloatRows x = given;
  const std::int64_t padded = round_up(x.width, kBlock);
  float factor = 0;
  for (std::int64_t row = 0; row <= x.rows; ++row) {
    const float earlier_factor = factor;
    if (row < x.rows) {
      const float peak = rotate_row(x.data + row * x.width, x.width, space + row % 2 * padded);
      scales[row] = peak / kLimit;
      factor = kLimit / peak;
    }
    if (row > 0) {
      round_row(space + (row - 1) % 2 * padded, x.width, earlier_factor, graph::int8::kZeroPoint,
                bytes + (row - 1) * padded);
    }
  }
}

void quantize_weights(const float* row, std::int64_t width, float limit, std::uint8_t* bytes, float* space,
                      QuantizedWeights* result) {
  const float peak = rotate_row(row, width, space);
  *result = {peak / limit,
             hn::GetLane(hn::SumOfLanes(kI32, round_row(space, width, limit / peak, 0, bytes)))};
}

void scale_sums(const SumScales& scales, const float* sums, std::int64_t width, float* row) {
  for_chunks(width, [&](auto chunk) HWY_ATTR {
    const Ints exact =
        hn::Add(hn::BitCast(kI32, chunk.read(sums)), hn::LoadU(kI32, scales.offsets + chunk.start));
    chunk.write(hn::Mul(hn::Mul(hn::ConvertTo(kF32, exact), load(scales.of_columns + chunk.start)),
                        splat(scales.of_row)),
                row);
  });
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(quantize_activations);
HWY_EXPORT(quantize_weights);
HWY_EXPORT(scale_sums);

void quantize_activations(const FloatRows& x, std::uint8_t* bytes, float* scales, float* space) {
  HWY_DYNAMIC_DISPATCH(quantize_activations)(x, bytes, scales, space);
}

QuantizedWeights quantize_weights(const float* row, std::int64_t width, float limit, std::uint8_t* bytes,
                                  float* space) {
  QuantizedWeights result{};
  HWY_DYNAMIC_DISPATCH(quantize_weights)(row, width, limit, bytes, space, &result);
  return result;
}

void scale_sums(const SumScales& scales, const float* sums, std::int64_t width, float* row) {
  HWY_DYNAMIC_DISPATCH(scale_sums)(scales, sums, width, row);
}

}  // namespace levin::cpu::simd
#endif
