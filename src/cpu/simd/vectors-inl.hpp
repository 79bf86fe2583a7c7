// What the vector kernels share. Highway compiles this once for each instruction set, hence the odd guard.
#if defined(LEVIN_CPU_SIMD_VECTORS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef LEVIN_CPU_SIMD_VECTORS_INL
#undef LEVIN_CPU_SIMD_VECTORS_INL
#else
#define LEVIN_CPU_SIMD_VECTORS_INL
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "core/random.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

inline constexpr hn::ScalableTag<float> kF32;
inline constexpr hn::ScalableTag<std::int32_t> kI32;
inline constexpr hn::ScalableTag<std::uint32_t> kU32;
inline constexpr hn::Rebind<std::uint16_t, hn::ScalableTag<float>> kU16;
inline constexpr std::int64_t kLanes = hn::MaxLanes(kF32);
inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

using Floats = hn::Vec<hn::ScalableTag<float>>;
using Ints = hn::Vec<hn::ScalableTag<std::int32_t>>;
using Bits = hn::Vec<hn::ScalableTag<std::uint32_t>>;
using FloatMask = hn::Mask<hn::ScalableTag<float>>;

HWY_INLINE Floats splat(float value) { return hn::Set(kF32, value); }
HWY_INLINE Floats load(const float* from) { return hn::LoadU(kF32, from); }
HWY_INLINE void store(Floats values, float* to) { hn::StoreU(values, kF32, to); }
HWY_INLINE float sum_of_lanes(Floats values) { return hn::GetLane(hn::SumOfLanes(kF32, values)); }
HWY_INLINE float max_of_lanes(Floats values) { return hn::GetLane(hn::MaxOfLanes(kF32, values)); }

/// Widens bf16.
HWY_INLINE Floats load(const std::uint16_t* from) {
  return hn::BitCast(kF32, hn::ShiftLeft<16>(hn::PromoteTo(kU32, hn::LoadU(kU16, from))));
}

/// Narrows values that bf16 holds exactly.
HWY_INLINE void store(Floats values, std::uint16_t* to) {
  hn::StoreU(hn::DemoteTo(kU16, hn::BitCast(kI32, hn::ShiftRight<16>(hn::BitCast(kU32, values)))), kU16, to);
}

/// One vector's worth of an array. The last one may be partial, and then touches nothing past the end.
template <bool kWhole>
struct Chunk {
  std::int64_t start;
  std::int64_t count;

  /// Lanes past the end are zero.
  template <class T>
  HWY_INLINE Floats read(const T* array) const {
    if constexpr (kWhole) return load(array + start);
    T lanes[kLanes] = {};
    std::copy_n(array + start, std::min(count, kLanes), lanes);
    return load(lanes);
  }

  template <class T>
  HWY_INLINE void write(Floats values, T* array) const {
    if constexpr (kWhole) return store(values, array + start);
    T lanes[kLanes];
    store(values, lanes);
    std::copy_n(lanes, std::min(count, kLanes), array + start);
  }

  /// `values`, with `filler` in the lanes past the end.
  HWY_INLINE Floats padded(Floats values, float filler) const {
    if constexpr (kWhole) return values;
    return hn::IfThenElse(hn::FirstN(kF32, count), values, splat(filler));
  }
};

template <class Body>
HWY_INLINE void for_chunks(std::int64_t count, const Body& body) {
  std::int64_t start = 0;
  for (; start + kLanes <= count; start += kLanes) body(Chunk<true>{start, kLanes});
  if (start < count) body(Chunk<false>{start, count - start});
}

/// A row's sums are long chains of dependent steps, so several rows go side by side. `body` gets their number
/// as a constant, and the first.
template <class Body>
HWY_INLINE void for_row_groups(std::int64_t rows, const Body& body) {
  std::int64_t first = 0;
  for (; first + 4 <= rows; first += 4) body(std::integral_constant<int, 4>(), first);
  for (; first < rows; ++first) body(std::integral_constant<int, 1>(), first);
}

template <int kCount, class Body>
HWY_INLINE void for_each_of(const Body& body) {
#pragma GCC unroll 4
  for (int index = 0; index < kCount; ++index) body(index);
}

/// To nearest even. Highway's own conversion truncates in some versions.
HWY_INLINE Floats round_to_bf16(Floats x) {
  const Bits bits = hn::BitCast(kU32, x);
  const Bits odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(kU32, 1));
  const Bits rounded = hn::And(hn::Add(hn::Add(bits, odd), hn::Set(kU32, 0x7fff)), hn::Set(kU32, 0xffff0000));
  return hn::IfThenElse(hn::Eq(x, x), hn::BitCast(kF32, rounded),
                        splat(std::numeric_limits<float>::quiet_NaN()));
}

HWY_INLINE Bits mix(Bits x) {
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(kU32, random::kMixFirst));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<15>(x)), hn::Set(kU32, random::kMixSecond));
  return hn::Xor(x, hn::ShiftRight<16>(x));
}

HWY_INLINE FloatMask is_dropped(Bits row_seed, Bits offset, std::uint32_t threshold) {
  return hn::RebindMask(kF32, hn::Lt(mix(hn::Add(row_seed, offset)), hn::Set(kU32, threshold)));
}

/// Coefficients from the constant term up.
template <class... Higher>
HWY_INLINE Floats polynomial(Floats x, float constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(constant);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(constant));
  }
}

/// e^x for x up to 88, as 2^n e^r with |r| <= ln(2) / 2. Results below the normal range are zero.
HWY_INLINE Floats exp_unchecked(Floats x) {
  const Floats shifter = splat(0x1.8p23F + 127);  // adding it leaves n's biased exponent in the low bits
  const Floats shifted = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), shifter);
  const Floats n = hn::Sub(shifted, shifter);
  const Floats r = hn::NegMulAdd(n, splat(0x1.7f7d1cp-20F), hn::NegMulAdd(n, splat(0x1.62e4p-1F), x));
  const Floats series =
      polynomial(r, 1.0F, 1.0F, 1.0F / 2, 1.0F / 6, 1.0F / 24, 1.0F / 120, 1.0F / 720, 1.0F / 5040);
  const Floats power = hn::BitCast(kF32, hn::ShiftLeft<23>(hn::BitCast(kU32, shifted)));
  return hn::IfThenZeroElse(hn::Lt(x, splat(-87.3F)), hn::Mul(series, power));
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
