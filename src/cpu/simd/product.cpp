#include "cpu/simd/product.hpp"

#include "core/numbers.hpp"
#include "cpu/simd/pairs.hpp"
#include "cpu/simd/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/product.cpp"
#include <hwy/foreach_target.h>

#include "cpu/simd/vectors-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace levin::cpu::simd::HWY_NAMESPACE {
namespace {

// A tile's sums take 24 of 32 registers, or 12 of 16.
constexpr int kPanelVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM ? 4 : 2;
constexpr std::int64_t kPanelWidth = kPanelVectors * kLanes;
// Unrolling the small tile gains 3% on Zen 3. With the large one it loses on Skylake.
[[maybe_unused]] constexpr int kUnrolling = kPanelVectors == 2 ? 4 : 1;
constexpr std::int64_t kLineFloats = 16;

// Taking even and odd lanes apart, log2(n) times over, transposes n vectors of n lanes.
template <class Vector, std::size_t kCount>
HWY_INLINE void transpose_square(Vector (&rows)[kCount]) {
  if constexpr (kCount > 1) {
    const hn::DFromV<Vector> tag;
#pragma GCC unroll 4
    for (std::size_t round = 1; round < kCount; round *= 2) {
      Vector next[kCount];
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kCount / 2; ++i) {
        next[i] = ConcatEven(tag, rows[2 * i + 1], rows[2 * i]);
        next[i + kCount / 2] = ConcatOdd(tag, rows[2 * i + 1], rows[2 * i]);
      }
#pragma GCC unroll 16
      for (std::size_t i = 0; i < kCount; ++i) rows[i] = next[i];
    }
  }
}

float* packed_column(float* space, std::int64_t rows, std::int64_t column) {
  return space + column / kPanelWidth * kPanelWidth * rows + column % kPanelWidth;
}

template <class T>
void pack_rows(const Matrix& b, float* space) {
  for (std::int64_t row = 0; row < b.rows; ++row) {
    const T* from = static_cast<const T*>(b.data) + row * b.row_stride;
    for_chunks(b.columns, [&](auto chunk) HWY_ATTR {
      __builtin_prefetch(from + 4 * b.row_stride + chunk.start);
      store(chunk.read(from), packed_column(space, b.rows, chunk.start) + row * kPanelWidth);
    });
  }
}

// Turns a matrix that is stored by columns into rows `pitch` apart. `top_of` places each vector of columns.
template <class T, class Place>
void copy_columns(const Matrix& b, std::int64_t pitch, const Place& top_of) {
  for (std::int64_t column = 0; column < b.columns; column += kLanes) {
    const T* from = static_cast<const T*>(b.data) + column * b.column_stride;
    const std::int64_t present = b.columns - column;
    float* to = top_of(column);
    for_chunks(b.rows, [&](auto chunk) HWY_ATTR {
      Floats square[kLanes];
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kLanes; ++i) {
        __builtin_prefetch(from + (i + kLanes) * b.column_stride + chunk.start, 0, 2);
        square[i] = i < present ? chunk.read(from + i * b.column_stride) : splat(0);
      }
      transpose_square(square);
#pragma GCC unroll 16
      for (std::int64_t i = 0; i < kLanes; ++i) {
        if (i < chunk.count) store(square[i], to + (chunk.start + i) * pitch);
      }
    });
  }
}

template <class T>
void copy_rows(const Matrix& a, float* space) {
  for (std::int64_t row = 0; row < a.rows; ++row) {
    const T* from = static_cast<const T*>(a.data) + row * a.row_stride;
    for_chunks(a.columns, [&](auto chunk) HWY_ATTR {
      __builtin_prefetch(from + 8 * a.row_stride + chunk.start);
      chunk.write(chunk.read(from), space + row * a.columns);
    });
  }
}

struct Tile {
  const float* a;
  std::int64_t a_row_stride;
  std::int64_t a_column_stride;
  const float* b;
  std::int64_t depth;
  Destination c;
  // What later tiles need, to be fetched while this one computes: a row of `a`, and the next tile's `c`.
  const float* upcoming;
  std::int64_t to_next_c;
};

// The loop is as short as it can be: prefetching the panel costs more issue slots than it saves.
template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Tile& tile) {
  Floats sums[kRows][kVectors];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    const float* c = tile.c.data + row * tile.c.row_stride;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      sums[row][v] = tile.c.accumulate ? load(c + v * kLanes) : splat(0);
      if (v * kLanes % kLineFloats == 0) __builtin_prefetch(c + tile.to_next_c + v * kLanes, 1, 2);
    }
  }
  const float* a = tile.a;
  const float* upcoming = tile.upcoming;
#pragma GCC unroll kUnrolling
  for (const float *b = tile.b, *end = b + tile.depth * kPanelWidth; b != end; b += kPanelWidth) {
    __builtin_prefetch(upcoming++, 0, 2);
    Floats right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = load(b + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const Floats left = splat(a[row * tile.a_row_stride]);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = hn::MulAdd(left, right[v], sums[row][v]);
    }
    a += tile.a_column_stride;
  }
  asm volatile("" ::: "memory");  // or the compiler keeps all addresses of `c` alive through the loop
  const Destination c = tile.c;
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) store(sums[row][v], c.data + row * c.row_stride + v * kLanes);
  }
}

template <int kRows, int kVectors = kPanelVectors>
HWY_INLINE void multiply_vectors(const Tile& tile, std::int64_t vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply_vectors<kRows, kVectors - 1>(tile, vectors);
  }
  multiply_tile<kRows, kVectors>(tile);
}

// A tile that ends inside a vector goes through a buffer of whole ones.
template <int kRows>
void multiply_ragged(Tile tile, std::int64_t width) {
  float buffer[kRows][kPanelWidth] = {};
  const Destination c = tile.c;
  for (int row = 0; row < kRows && c.accumulate; ++row)
    std::copy_n(c.data + row * c.row_stride, width, buffer[row]);
  tile.c = {buffer[0], kPanelWidth, true};
  multiply_vectors<kRows>(tile, divide_up(width, kLanes));
  for (int row = 0; row < kRows; ++row) std::copy_n(buffer[row], width, c.data + row * c.row_stride);
}

// Whole strips of `kRows` rows from `row` on, by the columns [first, last). Returns the row that is next.
template <int kRows>
std::int64_t multiply_strips(const Matrix& a, const Panels& b, const Destination& c, std::int64_t row,
                             std::int64_t first, std::int64_t last) {
  for (; row + kRows <= a.rows; row += kRows) {
    const float* strip = static_cast<const float*>(a.data) + row * a.row_stride;
    for (std::int64_t column = first; column < last; column += kPanelWidth) {
      const Tile tile{strip,
                      a.row_stride,
                      a.column_stride,
                      b.data + column * b.rows,
                      b.rows,
                      {c.data + row * c.row_stride + column, c.row_stride, c.accumulate},
                      strip + (kRows + (column - first) / kPanelWidth % kRows) * a.row_stride,
                      column + kPanelWidth < last ? kPanelWidth : kRows * c.row_stride + first - column};
      const std::int64_t width = std::min(kPanelWidth, last - column);
      width % kLanes == 0 ? multiply_vectors<kRows>(tile, width / kLanes)
                          : multiply_ragged<kRows>(tile, width);
    }
  }
  return row;
}

}  // namespace

std::int64_t whole_vectors(std::int64_t count) { return round_up(count, kLanes); }

void pack(const Matrix& b, float* space) {
  const bool narrow = b.dtype == DType::bf16;
  if (b.column_stride == 1) return narrow ? pack_rows<std::uint16_t>(b, space) : pack_rows<float>(b, space);
  const auto top_of = [&](std::int64_t column) { return packed_column(space, b.rows, column); };
  narrow ? copy_columns<std::uint16_t>(b, kPanelWidth, top_of) : copy_columns<float>(b, kPanelWidth, top_of);
}

Matrix copy_as_f32(const Matrix& a, float* space) {
  const bool narrow = a.dtype == DType::bf16;
  if (a.column_stride == 1) {
    narrow ? copy_rows<std::uint16_t>(a, space) : copy_rows<float>(a, space);
    return {space, DType::f32, a.rows, a.columns, a.columns};
  }
  const std::int64_t pitch = whole_vectors(a.columns);
  const auto top_of = [&](std::int64_t column) { return space + column; };
  narrow ? copy_columns<std::uint16_t>(a, pitch, top_of) : copy_columns<float>(a, pitch, top_of);
  return {space, DType::f32, a.rows, a.columns, pitch};
}

// Each strip of `a` passes over as many panels as stay in the second-level cache.
void multiply(const Matrix& a, const Panels& b, const Destination& c) {
  constexpr std::int64_t kCachedFloats = kLanes >= 16 ? 128 << 10 : 64 << 10;
  const std::int64_t blocks = std::max<std::int64_t>(1, divide_up(b.rows * b.columns, kCachedFloats));
  const std::int64_t block_width = round_up(divide_up(b.columns, blocks), kPanelWidth);
  for (std::int64_t first = 0; first < b.columns; first += block_width) {
    const std::int64_t last = std::min(b.columns, first + block_width);
    std::int64_t row = multiply_strips<kStripRows>(a, b, c, 0, first, last);
    row = multiply_strips<2>(a, b, c, row, first, last);
    multiply_strips<1>(a, b, c, row, first, last);
  }
}

}  // namespace levin::cpu::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace levin::cpu::simd {

HWY_EXPORT(whole_vectors);
HWY_EXPORT(pack);
HWY_EXPORT(copy_as_f32);
HWY_EXPORT(multiply);

std::int64_t whole_vectors(std::int64_t count) { return HWY_DYNAMIC_DISPATCH(whole_vectors)(count); }

// The width of a vector tells whether Highway has been kept from AVX-512.
bool multiplies_in_pairs(DType factors) {
  return factors == DType::bf16 && has_pair_instruction() && whole_vectors(1) == kWidestVector;
}

Panels pack(const Matrix& b, float* space, DType factors) {
  if (multiplies_in_pairs(factors)) return pack_pairs(b, space);
  HWY_DYNAMIC_DISPATCH(pack)(b, space);
  return {space, b.rows, b.columns};
}

Matrix copy_as_f32(const Matrix& a, float* space) { return HWY_DYNAMIC_DISPATCH(copy_as_f32)(a, space); }

void multiply(const Matrix& a, const Panels& b, const Destination& c) {
  b.in_pairs ? multiply_pairs(a, b, c) : HWY_DYNAMIC_DISPATCH(multiply)(a, b, c);
}

void multiply_by_weights(const Matrix& a, const Panels& b, const Destination& c) {
  b.in_pairs ? multiply_pairs_by_weights(a, b, c) : HWY_DYNAMIC_DISPATCH(multiply)(a, b, c);
}

}  // namespace levin::cpu::simd
#endif
