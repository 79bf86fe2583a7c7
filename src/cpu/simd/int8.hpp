#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cpu/matrix.hpp"

/// The product of unsigned by signed bytes, in the format of graph/int8.hpp. Its sums are exact.
namespace levin::cpu::simd {

struct Int8Rows {
  const std::uint8_t* bytes;  ///< [rows, depth]
  const float* scales;
  std::int64_t rows;
  std::int64_t depth;  ///< In whole blocks.
};

/// The right operand. Each array is filled up to whole panels of `kWidestPanel` columns.
struct Int8Panels {
  const std::int8_t* bytes;  ///< [panels, depth / 4, a panel's columns, 4]
  const float* scales;
  const std::int32_t* offsets;  ///< Minus what the left operand's zero point adds to each column's sums.
  std::int64_t columns;
};

struct Int8Kernel {
  std::string_view name;

  /// The largest magnitude of a weight. Without VNNI, x86 sums two products in 16 bits.
  float weight_limit;

  /// It overwrites `c`.
  void (*multiply)(const Int8Rows& a, const Int8Panels& b, const Destination& c);
};

/// Those that this processor can run, the fastest first.
std::vector<Int8Kernel> int8_kernels();

}  // namespace levin::cpu::simd
