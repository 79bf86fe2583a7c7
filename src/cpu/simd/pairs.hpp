#pragma once

#include "cpu/simd/product.hpp"

/// The product of product.hpp with AVX-512's bf16 instruction, which takes two steps along the inner index at
/// once. A pair is the two bf16 values of those steps, in 32 bits. Highway 1.0 cannot reach the instruction.
namespace levin::cpu::simd {

bool has_pair_instruction();

Panels pack_pairs(const Matrix& b, float* space);

/// Rounds to nearest even. `to` may be `from`.
void narrow_to_pairs(const float* from, std::int64_t count, std::uint16_t* to);

struct ScaledRows {
  float* data;
  std::int64_t row_stride;
  std::int64_t rows;
  std::int64_t width;  ///< In whole vectors.
  const float* factors;
};

/// The same for each row times its factor, in its own place.
void narrow_rows(const ScaledRows& rows);

void multiply_pairs(const Matrix& a, const Panels& b, const Destination& c);
void multiply_pairs_by_weights(const Matrix& a, const Panels& b, const Destination& c);

}  // namespace levin::cpu::simd
