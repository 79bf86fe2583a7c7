#pragma once

#include <cstdint>

#include "cpu/matrix.hpp"

/// The matrix product of one thread, for operands that are in cache or on their way.
namespace levin::cpu::simd {

/// Every vector width divides this number of floats.
inline constexpr std::int64_t kWidestVector = 16;

/// Every panel width divides this number of columns, and the kernel takes this many rows at once.
inline constexpr std::int64_t kWidestPanel = 64;
inline constexpr std::int64_t kStripRows = 6;

/// The right operand of a product as the kernel reads it: panels of a few vectors' width.
struct Panels {
  const float* data = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  bool in_pairs = false;  ///< Of bf16, as pairs.hpp has them. Else the values are `f32`.
};

constexpr std::int64_t packed_floats(std::int64_t rows, std::int64_t columns) {
  return rows * ((columns + kWidestPanel - 1) / kWidestPanel * kWidestPanel);
}

/// `count` floats rounded up to this machine's vectors.
std::int64_t whole_vectors(std::int64_t count);

/// Whether this machine multiplies values of that type in pairs.
bool multiplies_in_pairs(DType factors);

/// `space` holds `packed_floats` floats. The last vector of each row is filled up with zeros. `factors` is
/// `bf16` for a product in that type, however its operands are stored. Pairs round them; without, they must
/// be exact in it.
Panels pack(const Matrix& b, float* space, DType factors = DType::f32);

/// An `f32` copy in `space`, stored by rows. Those of a transposed `a` are filled up to whole vectors.
Matrix copy_as_f32(const Matrix& a, float* space);

/// `a` in a form in which it can be multiplied by `b`, which may be a copy in `space`.
inline Matrix as_left_of(const Panels& b, const Matrix& a, float* space) {
  return b.in_pairs || a.dtype == DType::f32 ? a : copy_as_f32(a, space);
}

/// `a` is `f32` unless `b` is in pairs. Each element is summed in the order of the inner index, starting from
/// the destination's value when accumulating, so no way of cutting a product into blocks of even depth
/// changes a bit of it.
void multiply(const Matrix& a, const Panels& b, const Destination& c);

/// The same result, sooner where `a` is in cache and `b` is not. It overwrites `c`.
void multiply_by_weights(const Matrix& a, const Panels& b, const Destination& c);

}  // namespace levin::cpu::simd
