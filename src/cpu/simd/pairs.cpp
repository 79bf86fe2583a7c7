#include "cpu/simd/pairs.hpp"

#include <hwy/base.h>

#if HWY_ARCH_X86_64

#include <immintrin.h>

#include <algorithm>
#include <cstring>

#include "core/numbers.hpp"
#include "cpu/simd/lookahead.hpp"

// NOLINTBEGIN(portability-simd-intrinsics)
HWY_PUSH_ATTRIBUTES("avx512f,avx512vl,avx512bw,avx512bf16,bmi2")
namespace levin::cpu::simd {
namespace {

using Bf16 = std::uint16_t;

constexpr std::int64_t kLanes = 16;

// A left operand that is not in rows of pairs is brought into that form in blocks of this size.
constexpr std::int64_t kBlockRows = 8 * kStripRows;
constexpr std::int64_t kBlockPairs = 192;

// `count` may be out of the mask's range on either side.
HWY_INLINE std::uint32_t first_lanes(std::int64_t count) {
  return _bzhi_u32(~0U, std::clamp<std::int64_t>(count, 0, 32));
}

// Pairs of neighbours: 32 values, of which those from `count` on are zero.
HWY_INLINE __m512i pairs_along(const Bf16* from, std::int64_t count) {
  return _mm512_maskz_loadu_epi16(first_lanes(count), from);
}

HWY_INLINE __m512i narrowed(__m512 first, __m512 second) {
  return (__m512i)_mm512_cvtne2ps_pbh(second, first);
}

HWY_INLINE __m512i pairs_along(const float* from, std::int64_t count) {
  const std::uint32_t lanes = first_lanes(count);
  return narrowed(_mm512_maskz_loadu_ps(lanes, from), _mm512_maskz_loadu_ps(lanes >> kLanes, from + kLanes));
}

// Pairs of a value and the one `stride` further on, in the lanes that each mask has.
HWY_INLINE __m512i pairs_across(const Bf16* from, std::int64_t stride, __mmask16 first, __mmask16 second) {
  const __m512i low = _mm512_maskz_cvtepu16_epi32(first, _mm256_maskz_loadu_epi16(first, from));
  const __m512i high = _mm512_maskz_cvtepu16_epi32(second, _mm256_maskz_loadu_epi16(second, from + stride));
  return _mm512_or_si512(low, _mm512_maskz_slli_epi32(second, high, 16));
}

HWY_INLINE __m512i pairs_across(const float* from, std::int64_t stride, __mmask16 first, __mmask16 second) {
  const __m512i counting = _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
  const __m512i in_turns =  // 0, 16, 1, 17, ...
      _mm512_add_epi32(_mm512_mullo_epi32(counting, _mm512_set1_epi32(0x10001)), _mm512_set1_epi32(16 << 16));
  return _mm512_permutexvar_epi16(
      in_turns, narrowed(_mm512_maskz_loadu_ps(first, from), _mm512_maskz_loadu_ps(second, from + stride)));
}

// From a matrix that is stored by rows to [rows / 2, `pitch`] pairs, for one group of `pitch` columns after
// another.
template <class T>
void pair_rows(const Matrix& matrix, std::int64_t pitch, float* space) {
  const std::int64_t pairs = divide_up(matrix.rows, 2);
  const std::int64_t stride = matrix.row_stride;
  for (std::int64_t pair = 0; pair < pairs; ++pair) {
    const T* from = static_cast<const T*>(matrix.data) + 2 * pair * stride;
    const bool is_whole = 2 * pair + 1 < matrix.rows;
    for (std::int64_t first = 0; first < matrix.columns; first += pitch) {
      float* to = space + first * pairs + pair * pitch - first;
      for (std::int64_t column = first; column < std::min(first + pitch, matrix.columns); column += kLanes) {
        __builtin_prefetch(from + 8 * stride + column);
        __builtin_prefetch(from + 9 * stride + column);
        const __mmask16 lanes = first_lanes(matrix.columns - column);
        _mm512_storeu_si512(to + column, pairs_across(from + column, stride, lanes, is_whole ? lanes : 0));
      }
    }
  }
}

// From a matrix that is stored by rows to [rows, `pitch`] pairs.
template <class T>
void pair_columns(const Matrix& matrix, std::int64_t pitch, float* space) {
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    const T* from = static_cast<const T*>(matrix.data) + row * matrix.row_stride;
    for (std::int64_t column = 0; column < matrix.columns; column += 2 * kLanes)
      _mm512_storeu_si512(space + row * pitch + column / 2,
                          pairs_along(from + column, matrix.columns - column));
  }
}

// Taking even and odd lanes apart, four times over, transposes 16 vectors.
HWY_INLINE void transpose_square(__m512i (&rows)[kLanes]) {
  const __m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);
  const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    __m512i next[kLanes];
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < kLanes / 2; ++i) {
      next[i] = _mm512_permutex2var_epi32(rows[2 * i], even, rows[2 * i + 1]);
      next[i + kLanes / 2] = _mm512_permutex2var_epi32(rows[2 * i], odd, rows[2 * i + 1]);
    }
#pragma GCC unroll 16
    for (std::int64_t i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

// Panels of a right operand that is stored by columns.
template <class T>
void pack_columns(const Matrix& b, float* space) {
  const std::int64_t pairs = divide_up(b.rows, 2);
  for (std::int64_t column = 0; column < b.columns; column += kLanes) {
    const T* from = static_cast<const T*>(b.data) + column * b.column_stride;
    float* to = space + column / kWidestPanel * kWidestPanel * pairs + column % kWidestPanel;
    for (std::int64_t pair = 0; pair < pairs; pair += kLanes) {
      __m512i square[kLanes];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kLanes; ++i) {
        __builtin_prefetch(from + (i + kLanes) * b.column_stride + 2 * pair, 0, 2);
        square[i] = pairs_along(from + i * b.column_stride + 2 * pair,
                                column + i < b.columns ? b.rows - 2 * pair : 0);
      }
      transpose_square(square);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kLanes; ++i) {
        if (pair + i < pairs) _mm512_storeu_si512(to + (pair + i) * kWidestPanel, square[i]);
      }
    }
  }
}

// Some rows of the left operand. Strides count bytes.
struct Strip {
  const std::byte* data;
  std::int64_t row_stride;
  std::int64_t pair_stride;
  std::int64_t pairs;
};

// A strip by one panel, of whose last vector only `last_lanes` exist in `c`.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Strip& strip, const float* panel, const Destination& c,
                                __mmask16 last_lanes, Lookahead ahead) {
  __m512 sums[kRows][kVectors];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const float* place = c.data + row * c.row_stride + v * kLanes;
      sums[row][v] = c.accumulate ? _mm512_maskz_loadu_ps(v + 1 < kVectors ? 0xffff : last_lanes, place)
                                  : _mm512_setzero_ps();
      __builtin_prefetch(place + kRows * c.row_stride, 1, 2);
    }
  }
  const std::byte* a = strip.data;
  for (const float* end = panel + strip.pairs * kWidestPanel; panel != end; panel += kWidestPanel) {
    ahead.fetch();
    __m512i right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = _mm512_loadu_si512(panel + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      std::int32_t pair = 0;
      std::memcpy(&pair, a + row * strip.row_stride, sizeof pair);
      const __m512i left = _mm512_set1_epi32(pair);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[row][v] = _mm512_dpbf16_ps(sums[row][v], (__m512bh)left, (__m512bh)right[v]);
    }
    a += strip.pair_stride;
  }
  asm volatile("" ::: "memory");  // or the compiler keeps all addresses of `c` alive through the loop
  const Destination to = c;
  if (to.bias != nullptr) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      const __m512 bias = _mm512_maskz_loadu_ps(v + 1 < kVectors ? 0xffff : last_lanes, to.bias + v * kLanes);
#pragma GCC unroll 6
      for (int row = 0; row < kRows; ++row) sums[row][v] += bias;
    }
  }
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      float* place = to.data + row * to.row_stride + v * kLanes;
      _mm512_mask_storeu_ps(place, v + 1 < kVectors ? 0xffff : last_lanes, sums[row][v]);
    }
  }
}

// `columns` may go past the panel.
template <int kRows>
HWY_INLINE void multiply_panel(const Strip& strip, const float* panel, std::int64_t columns,
                               const Destination& c, const Lookahead& ahead) {
  if (columns > 3 * kLanes)
    return multiply_tile<kRows, 4>(strip, panel, c, first_lanes(columns - 3 * kLanes), ahead);
  if (columns > 2 * kLanes)
    return multiply_tile<kRows, 3>(strip, panel, c, first_lanes(columns - 2 * kLanes), ahead);
  if (columns > kLanes) return multiply_tile<kRows, 2>(strip, panel, c, first_lanes(columns - kLanes), ahead);
  multiply_tile<kRows, 1>(strip, panel, c, first_lanes(columns), ahead);
}

// Calls `body` with each strip's height as a constant, the strip, and its rows of `c`.
template <int kRows = kStripRows, class Body>
HWY_INLINE void for_strips(Strip strip, std::int64_t rows, Destination c, const Body& body) {
  for (; rows >= kRows; rows -= kRows, strip.data += kRows * strip.row_stride, c.data += kRows * c.row_stride)
    body(std::integral_constant<int, kRows>(), strip, c);
  if constexpr (kRows > 1) for_strips<(kRows > 4 ? 4 : kRows / 2)>(strip, rows, c, body);
}

// Reads `a` in place if its rows are whole pairs, and else makes pairs of it in `space`.
Strip in_pairs(const Matrix& a, float* space) {
  constexpr std::int64_t kPair = sizeof(float);
  const bool narrow = a.dtype == DType::bf16;
  const std::int64_t pairs = divide_up(a.columns, 2);
  const auto* copy = reinterpret_cast<const std::byte*>(space);
  if (a.column_stride != 1) {
    narrow ? pair_rows<Bf16>(a.transposed(), kBlockRows, space)
           : pair_rows<float>(a.transposed(), kBlockRows, space);
    return {copy, kPair, kBlockRows * kPair, pairs};
  }
  if (narrow && a.columns % 2 == 0)
    return {static_cast<const std::byte*>(a.data), 2 * a.row_stride, kPair, pairs};
  const std::int64_t pitch = round_up(pairs, kLanes);
  narrow ? pair_columns<Bf16>(a, pitch, space) : pair_columns<float>(a, pitch, space);
  return {copy, pitch * kPair, kPair, pairs};
}

void multiply_block(const Matrix& a, const float* panels, std::int64_t panel_size, std::int64_t columns,
                    Destination c) {
  alignas(64) float space[kBlockRows * kBlockPairs];
  for_strips(in_pairs(a, space), a.rows, c, [&](auto rows, const Strip& strip, const Destination& to) {
    const std::byte* next = strip.data + rows * strip.row_stride;
    for (std::int64_t first = 0; first < columns; first += kWidestPanel, next += 4 * strip.row_stride) {
      multiply_panel<rows>(strip, panels + first / kWidestPanel * panel_size, columns - first,
                           to.from_column(first), {next, 16});
    }
  });
}

// Each panel meets all rows at once, while the next one is fetched.
void multiply_panel_by_panel(const Matrix& a, const Panels& b, const Destination& c) {
  const Strip all = in_pairs(a, nullptr);
  for (std::int64_t first = 0; first < b.columns; first += kWidestPanel) {
    const float* panel = b.data + first * all.pairs;
    Lookahead ahead(panel + kWidestPanel * all.pairs,
                    divide_up(4 * kWidestPanel, divide_up(a.rows, kStripRows)));
    for_strips(all, a.rows, c.from_column(first), [&](auto rows, const Strip& strip, const Destination& to) {
      multiply_panel<rows>(strip, panel, b.columns - first, to, ahead);
      ahead.skip(all.pairs);
    });
  }
}

void narrow_all(const float* from, std::int64_t count, Bf16* to) {
  std::int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes)
    _mm512_storeu_si512(to + i, narrowed(_mm512_loadu_ps(from + i), _mm512_loadu_ps(from + i + kLanes)));
  if (i < count) _mm512_mask_storeu_epi16(to + i, first_lanes(count - i), pairs_along(from + i, count - i));
}

void narrow_each(ScaledRows rows) {
  for (std::int64_t row = 0; row < rows.rows; ++row, rows.data += rows.row_stride) {
    const __m512 factor = _mm512_set1_ps(rows.factors[row]);
    for (std::int64_t i = 0; i < rows.width; i += 2 * kLanes) {
      const __m512 second =
          i + kLanes < rows.width ? _mm512_loadu_ps(rows.data + i + kLanes) : _mm512_setzero_ps();
      _mm512_storeu_si512(rows.data + i / 2,
                          narrowed(_mm512_loadu_ps(rows.data + i) * factor, second * factor));
    }
  }
}

void pack_any(const Matrix& b, float* space) {
  const bool narrow = b.dtype == DType::bf16;
  if (b.column_stride != 1) return narrow ? pack_columns<Bf16>(b, space) : pack_columns<float>(b, space);
  narrow ? pair_rows<Bf16>(b, kWidestPanel, space) : pair_rows<float>(b, kWidestPanel, space);
}

}  // namespace
}  // namespace levin::cpu::simd
HWY_POP_ATTRIBUTES
// NOLINTEND(portability-simd-intrinsics)

namespace levin::cpu::simd {

bool has_pair_instruction() { return __builtin_cpu_supports("avx512bf16"); }

Panels pack_pairs(const Matrix& b, float* space) {
  pack_any(b, space);
  return {space, b.rows, b.columns, true};
}

void narrow_to_pairs(const float* from, std::int64_t count, std::uint16_t* to) {
  narrow_all(from, count, to);
}

void narrow_rows(const ScaledRows& rows) { narrow_each(rows); }

void multiply_pairs_by_weights(const Matrix& a, const Panels& b, const Destination& c) {
  a.dtype == DType::bf16&& a.column_stride == 1 && a.columns % 2 == 0 ? multiply_panel_by_panel(a, b, c)
                                                                      : multiply_pairs(a, b, c);
}

void multiply_pairs(const Matrix& a, const Panels& b, const Destination& c) {
  const std::int64_t panel_size = divide_up(b.rows, 2) * kWidestPanel;
  for (std::int64_t top = 0; top < a.rows; top += kBlockRows) {
    for (std::int64_t k = 0; k == 0 || k < b.rows; k += 2 * kBlockPairs) {
      multiply_block(
          a.block(top, k, std::min(kBlockRows, a.rows - top), std::min(2 * kBlockPairs, b.rows - k)),
          b.data + k / 2 * kWidestPanel, panel_size, b.columns,
          {c.data + top * c.row_stride, c.row_stride, c.accumulate || k > 0,
           k + 2 * kBlockPairs < b.rows ? nullptr : c.bias});
    }
  }
}

}  // namespace levin::cpu::simd

#else

#include "core/fail.hpp"

namespace levin::cpu::simd {

bool has_pair_instruction() { return false; }

[[noreturn]] static void lack_pairs() { fail("this processor cannot multiply bf16 pairs"); }

Panels pack_pairs(const Matrix& /*b*/, float* /*space*/) { lack_pairs(); }
void narrow_to_pairs(const float* /*from*/, std::int64_t /*count*/, std::uint16_t* /*to*/) { lack_pairs(); }
void narrow_rows(const ScaledRows& /*rows*/) { lack_pairs(); }
void multiply_pairs(const Matrix& /*a*/, const Panels& /*b*/, const Destination& /*c*/) { lack_pairs(); }
void multiply_pairs_by_weights(const Matrix& /*a*/, const Panels& /*b*/, const Destination& /*c*/) {
  lack_pairs();
}

}  // namespace levin::cpu::simd

#endif
