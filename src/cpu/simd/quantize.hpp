#pragma once

#include <cstdint>

/// One row from `f32` to the format of graph/int8.hpp. `bytes` and `space` have room for its whole blocks.
namespace levin::cpu::simd {

/// To unsigned bytes. Returns their scale, which is not finite if a value is not.
float quantize_activations(const float* row, std::int64_t width, std::uint8_t* bytes, float* space);

struct QuantizedWeights {
  float scale;
  std::int32_t sum;
};

/// To signed bytes of at most the magnitude `limit`.
QuantizedWeights quantize_weights(const float* row, std::int64_t width, float limit, std::uint8_t* bytes,
                                  float* space);

struct SumScales {
  const std::int32_t* offsets;
  const float* of_columns;
  float of_row;
};

/// Turns a row of a product from integers, which `sums` holds, into floats.
void scale_sums(const SumScales& scales, std::int64_t width, float* sums);

}  // namespace levin::cpu::simd
