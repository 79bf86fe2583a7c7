#pragma once

#include <cstddef>
#include <cstdint>

#include "levin/array.hpp"

namespace levin::cpu {

/// A view of `f32` or `bf16` values. Strides count elements, and one of the two is 1.
struct Matrix {
  const void* data = nullptr;
  DType dtype = DType::f32;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 1;

  Matrix transposed() const { return {data, dtype, columns, rows, column_stride, row_stride}; }

  Matrix block(std::int64_t row, std::int64_t column, std::int64_t height, std::int64_t width) const {
    const std::int64_t offset = (row * row_stride + column * column_stride) * (dtype == DType::bf16 ? 2 : 4);
    return {static_cast<const std::byte*>(data) + offset, dtype, height, width, row_stride, column_stride};
  }

  Matrix row_range(std::int64_t first, std::int64_t count) const { return block(first, 0, count, columns); }
};

/// Where a product goes: rows of `f32`, which it overwrites or adds to.
struct Destination {
  float* data = nullptr;
  std::int64_t row_stride = 0;
  bool accumulate = false;
  /// For each column, added last. Only the kernels for pairs and for bytes take one.
  const float* bias = nullptr;

  Destination from_column(std::int64_t column) const {
    return {data + column, row_stride, accumulate, bias == nullptr ? nullptr : bias + column};
  }
};

}  // namespace levin::cpu
