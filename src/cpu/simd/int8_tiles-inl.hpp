// The loops of an int8 product. int8.cpp compiles them once for each instruction set, in a namespace that has
// `kLanes`, a tile's `kRows` and `kVectors`, and `add_products(sums, left, right)`: to each lane's sum, the
// products of its four bytes in `left` and `right`.

using Ints = Vectors<kLanes>::Ints;
using Floats = Vectors<kLanes>::Floats;

inline constexpr std::int64_t kTileColumns = kVectors * kLanes;

template <class T>
[[gnu::always_inline]] inline T load(const void* from) {
  T values;
  std::memcpy(&values, from, sizeof values);
  return values;
}

template <int kHeight>
[[gnu::noinline]] void multiply_tile(const Int8Rows& a, const Int8Panels& b, const Destination& c,
                                     Lookahead ahead) {
  Ints sums[kHeight][kVectors];
#pragma GCC unroll 6
  for (int row = 0; row < kHeight; ++row) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) sums[row][v] = first_sums(load<Ints>(b.offsets + v * kLanes));
  }
  const std::int64_t depth = a.depth;
  const std::int8_t* panel = b.bytes;
  for (const std::uint8_t *strip = a.bytes, *end = strip + depth; strip != end; strip += 4) {
    ahead.fetch();
    Ints right[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) right[v] = load<Ints>(panel + v * sizeof(Ints));
#pragma GCC unroll 6
    for (int row = 0; row < kHeight; ++row) {
      const Ints left = Ints{} + load<std::int32_t>(strip + row * depth);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[row][v] = add_products(sums[row][v], left, right[v]);
    }
    panel += 4 * kWidestPanel;
  }
  asm volatile("" ::: "memory");  // or the compiler keeps all addresses of `c` alive through the loop
  const Destination to = c;
  const float* row_scales = a.scales;
  const float* column_scales = b.scales;
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const auto scales = load<Floats>(column_scales + v * kLanes);
    const Floats bias = to.bias == nullptr ? Floats{} : load<Floats>(to.bias + v * kLanes);
#pragma GCC unroll 6
    for (int row = 0; row < kHeight; ++row) {
      const Floats values = __builtin_convertvector(sums[row][v], Floats) * scales * row_scales[row] + bias;
      std::memcpy(to.data + row * to.row_stride + v * kLanes, &values, sizeof values);
    }
  }
}

// A tile that is not whole goes through a buffer.
template <int kHeight>
[[gnu::noinline]] void multiply_ragged(const Int8Rows& a, const Int8Panels& b, const Destination& c,
                                       Lookahead ahead) {
  float buffer[kHeight][kTileColumns];
  float bias[kTileColumns] = {};
  if (c.bias != nullptr) std::copy_n(c.bias, b.columns, bias);
  multiply_tile<kHeight>(a, b, {buffer[0], kTileColumns, false, bias}, ahead);
  for (int row = 0; row < kHeight; ++row) std::copy_n(buffer[row], b.columns, c.data + row * c.row_stride);
}

// All rows of `a` by a tile's columns.
template <int kHeight>
void multiply_strips(Int8Rows a, const Int8Panels& b, Destination c, Lookahead& ahead) {
  for (; a.rows >= kHeight; a.rows -= kHeight) {
    b.columns == kTileColumns ? multiply_tile<kHeight>(a, b, c, ahead)
                              : multiply_ragged<kHeight>(a, b, c, ahead);
    ahead.skip(a.depth / 4);
    a.bytes += kHeight * a.depth;
    a.scales += kHeight;
    c.data += kHeight * c.row_stride;
  }
  if constexpr (kHeight > 1) multiply_strips<(kHeight > 4 ? 4 : kHeight / 2)>(a, b, c, ahead);
}

// Weights come from afar. So each panel meets all rows at once, while the next one is fetched.
inline void multiply(const Int8Rows& a, const Int8Panels& b, const Destination& c) {
  const std::int64_t tiles = divide_up(a.rows, kRows) * (kWidestPanel / kTileColumns);
  for (std::int64_t first = 0; first < b.columns; first += kWidestPanel) {
    const std::int8_t* panel = b.bytes + first * a.depth;
    Lookahead ahead(panel + kWidestPanel * a.depth, divide_up(4 * kWidestPanel, tiles));
    for (std::int64_t column = first; column < std::min(first + kWidestPanel, b.columns);
         column += kTileColumns) {
      multiply_strips<kRows>(a,
                             {panel + 4 * (column - first), b.scales + column, b.offsets + column,
                              std::min(kTileColumns, b.columns - column)},
                             c.from_column(column), ahead);
    }
  }
}
