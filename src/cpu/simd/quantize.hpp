#pragma once

#include <cstdint>

/// From `f32` to the format of graph/int8.hpp. Rows of bytes and of `space` are filled up to whole blocks.
namespace levin::cpu::simd {

struct FloatRows {
  const float* data;
  std::int64_t rows;
  std::int64_t width;
};

/// To unsigned bytes. A row's scale is not finite if a value is not. `space` holds two rows.
void quantize_activations(const FloatRows& x, std::uint8_t* bytes, float* scales, float* space);

struct QuantizedWeights {
  float scale;
  std::int32_t sum;
};

/// One row to signed bytes of at most the magnitude `limit`.
QuantizedWeights quantize_weights(const float* row, std::int64_t width, float limit, std::uint8_t* bytes,
                                  float* space);

struct SumScales {
  const std::int32_t* offsets;
  const float* of_columns;
  float of_row;
};

/// Turns a row of a product from integers, which `sums` holds, into floats. They may be in one place.
void scale_sums(const SumScales& scales, const float* sums, std::int64_t width, float* row);

}  // namespace levin::cpu::simd
