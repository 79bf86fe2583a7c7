#pragma once

#include <cstdint>

/// Reductions, layer norm and rotary positions, on contiguous rows of any width.
namespace levin::cpu::simd {

enum class Fold : std::uint8_t { sum, sum_of_squares, max };

/// One row to one number.
float fold_row(Fold fold, const float* row, std::int64_t width);

/// Folds `row` into `totals`, element by element.
void fold_into(Fold fold, const float* row, std::int64_t width, float* totals);

/// Adds each of `rows` rows to `totals`, after multiplying it by that of `factors` if there are any.
void add_rows(const float* x, const float* factors, std::int64_t rows, std::int64_t width, float* totals);

struct NormRows {
  const float* x;
  const float* weight;
  std::int64_t rows;
  std::int64_t width;
  float epsilon;
};

void layer_norm(const NormRows& in, const float* bias, float* y);

/// Writes `of_x`, and adds to `of_weight` and `of_bias`.
void layer_norm_gradient(const NormRows& in, const float* cotangent, float* of_x, float* of_weight,
                         float* of_bias);

struct Rotation {
  const float* table;  ///< For each row: the cosines of its angles, then their sines.
  std::int64_t rows;
  std::int64_t width;
  float direction;  ///< 1, or -1 to turn back.
  bool round_to_bf16;
};

/// Turns each element of a row's first half with the same one of its second half.
void rotate(const Rotation& rotation, float* x, std::int64_t row_stride);

}  // namespace levin::cpu::simd
