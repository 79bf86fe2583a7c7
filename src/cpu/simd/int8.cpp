// Highway 1.0 has no products of bytes, so these are written on each processor's own instructions.

#include "cpu/simd/int8.hpp"

#include <hwy/base.h>

#include <algorithm>
#include <cstring>

#include "core/machine.hpp"
#include "core/numbers.hpp"
#include "cpu/simd/lookahead.hpp"
#include "cpu/simd/product.hpp"

#if HWY_ARCH_X86_64
#include <cpuid.h>
#include <immintrin.h>
#endif

// NOLINTBEGIN(portability-simd-intrinsics,readability-duplicate-include,modernize-use-using)
namespace levin::cpu::simd {
namespace {

template <int kLanes>
struct Vectors {
  typedef std::int32_t Ints __attribute__((vector_size(4 * kLanes)));
  typedef float Floats __attribute__((vector_size(4 * kLanes)));
};

constexpr float kEightBits = 127;

namespace portable {
constexpr int kLanes = 4, kRows = 4, kVectors = 2;
using Ints = Vectors<kLanes>::Ints;
inline Ints first_sums(Ints offsets) { return offsets; }
inline Ints add_products(Ints sums, Ints left, Ints right) {
#pragma GCC unroll 4
  for (int shift = 0; shift < 32; shift += 8) sums += (left >> shift & 255) * (right << (24 - shift) >> 24);
  return sums;
}
#include "cpu/simd/int8_tiles-inl.hpp"
}  // namespace portable

#if HWY_ARCH_X86_64

constexpr float kSevenBits = 63;

HWY_PUSH_ATTRIBUTES("avx512f,avx512bw,avx512vnni")
namespace avx512_vnni {
constexpr int kLanes = 16, kRows = 6, kVectors = 4;
using Ints = Vectors<kLanes>::Ints;
HWY_INLINE Ints first_sums(Ints offsets) { return offsets; }
HWY_INLINE Ints add_products(Ints sums, Ints left, Ints right) {
  return (Ints)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)left, (__m512i)right);
}
#include "cpu/simd/int8_tiles-inl.hpp"
}  // namespace avx512_vnni
HWY_POP_ATTRIBUTES

HWY_PUSH_ATTRIBUTES("avx512f,avx512bw")
namespace avx512 {
constexpr int kLanes = 16, kRows = 6, kVectors = 4;
using Ints = Vectors<kLanes>::Ints;
HWY_INLINE Ints first_sums(Ints offsets) { return offsets; }
HWY_INLINE Ints add_products(Ints sums, Ints left, Ints right) {
  const __m512i pairs = _mm512_maddubs_epi16((__m512i)left, (__m512i)right);
  return sums + (Ints)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
}
#include "cpu/simd/int8_tiles-inl.hpp"
}  // namespace avx512
HWY_POP_ATTRIBUTES

HWY_PUSH_ATTRIBUTES("avx2,avxvnni")
namespace avx_vnni {
constexpr int kLanes = 8, kRows = 6, kVectors = 2;
using Ints = Vectors<kLanes>::Ints;
HWY_INLINE Ints first_sums(Ints offsets) { return offsets; }
HWY_INLINE Ints add_products(Ints sums, Ints left, Ints right) {
  return (Ints)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)left, (__m256i)right);
}
#include "cpu/simd/int8_tiles-inl.hpp"
}  // namespace avx_vnni
HWY_POP_ATTRIBUTES

HWY_PUSH_ATTRIBUTES("avx2")
namespace avx2 {
constexpr int kLanes = 8, kRows = 4, kVectors = 2;
using Ints = Vectors<kLanes>::Ints;
HWY_INLINE Ints first_sums(Ints offsets) { return offsets; }
HWY_INLINE Ints add_products(Ints sums, Ints left, Ints right) {
  const __m256i pairs = _mm256_maddubs_epi16((__m256i)left, (__m256i)right);
  return sums + (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}
#include "cpu/simd/int8_tiles-inl.hpp"
}  // namespace avx2
HWY_POP_ATTRIBUTES

bool has_avx_vnni() {
  unsigned eax = 0;
  unsigned unused = 0;
  return __get_cpuid_count(7, 1, &eax, &unused, &unused, &unused) != 0 && (eax & bit_AVXVNNI) != 0;
}

#elif HWY_ARCH_ARM_A64

// The instruction takes signed bytes on both sides, so the zero point is taken off first.
HWY_PUSH_ATTRIBUTES("arch=armv8.2-a+dotprod")
namespace arm_dot {
constexpr int kLanes = 4, kRows = 6, kVectors = 4;
using Ints = Vectors<kLanes>::Ints;
HWY_INLINE Ints first_sums(Ints /*offsets*/) { return Ints{}; }
HWY_INLINE Ints add_products(Ints sums, Ints left, Ints right) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(left ^ ~0x7f7f7f7f), "w"(right));
  return sums;
}
#include "cpu/simd/int8_tiles-inl.hpp"
}  // namespace arm_dot
HWY_POP_ATTRIBUTES

#endif

}  // namespace
// NOLINTEND(portability-simd-intrinsics,readability-duplicate-include,modernize-use-using)

std::vector<Int8Kernel> int8_kernels() {
  std::vector<Int8Kernel> kernels;
#if HWY_ARCH_X86_64
  // The width of a vector tells how far Highway may go, and so these.
  const std::int64_t lanes = whole_vectors(1);
  static const bool kHasAvxVnni = has_avx_vnni();
  if (lanes >= 16 && __builtin_cpu_supports("avx512vnni"))
    kernels.push_back({"AVX-512 VNNI", kEightBits, avx512_vnni::multiply});
  if (lanes >= 8 && kHasAvxVnni) kernels.push_back({"AVX-VNNI", kEightBits, avx_vnni::multiply});
  if (lanes >= 16) kernels.push_back({"AVX-512", kSevenBits, avx512::multiply});
  if (lanes >= 8) kernels.push_back({"AVX2", kSevenBits, avx2::multiply});
#elif HWY_ARCH_ARM_A64
  if (has_arm_dot_products()) kernels.push_back({"Arm dot", kEightBits, arm_dot::multiply});
#endif
  kernels.push_back({"portable", kEightBits, portable::multiply});
  return kernels;
}

}  // namespace levin::cpu::simd
