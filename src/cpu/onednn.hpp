#pragma once

#include "cpu/matrix.hpp"

namespace levin::cpu {

/// Whether the processor has AMX, which only oneDNN's products use.
bool has_matrix_unit();

/// A product of `bf16` matrices with 32-bit sums, by oneDNN on the calling thread alone. It needs
/// `computes_in_bf16()`, or AVX-512, on which oneDNN emulates it.
void multiply_bf16_with_onednn(const Matrix& a, const Matrix& b, float* c, std::int64_t c_row_stride);

}  // namespace levin::cpu
