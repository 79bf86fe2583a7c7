#pragma once

#include "cpu/simd/int8.hpp"
#include "cpu/simd/product.hpp"

namespace levin::cpu {

/// Whether the processor has AMX, which only oneDNN's products use.
bool has_matrix_unit();

/// A product of `bf16` matrices with 32-bit sums, by oneDNN on the calling thread alone. It needs
/// `computes_in_bf16()`, or AVX-512, on which oneDNN emulates it.
void multiply_bf16_with_onednn(const Matrix& a, const Matrix& b, float* c, std::int64_t c_row_stride);

/// These two read Levin's own panels, and overwrite `c`. Those of bf16 pairs need a depth that 32 divides.
/// The rows of `a` have no gaps, and `space` has room for the product: with gaps oneDNN has only its slow
/// reference.
void multiply_with_onednn(const Matrix& a, const simd::Panels& b, const Destination& c, float* space);
void multiply_with_onednn(const simd::Int8Rows& a, const simd::Int8Panels& b, const Destination& c,
                          float* space);

}  // namespace levin::cpu
