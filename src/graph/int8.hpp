#pragma once

#include <cstdint>

/// The number format of the operations `quantize` and `int8_matmul`.
namespace levin::graph::int8 {

/// So many neighbours are rotated together. A row is filled up with zeros to whole blocks.
inline constexpr std::int64_t kBlock = 64;

/// A row's largest magnitude becomes `kLimit`. An activation's byte is its value plus `kZeroPoint`.
inline constexpr double kLimit = 127;
inline constexpr double kZeroPoint = 128;

/// It gives a row of zeros a scale.
inline constexpr double kLeastPeak = 1e-20;

/// Longer sums could overflow 32 bits.
inline constexpr std::int64_t kMostDepth = 1 << 16;

}  // namespace levin::graph::int8
