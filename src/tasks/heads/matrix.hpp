#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "core/thread_pool.hpp"
#include "levin/array.hpp"

/// A little linear algebra on frozen features. No result depends on the number of threads.
namespace levin::tasks {

class Matrix {
 public:
  /// Zeros.
  Matrix(std::size_t rows, std::size_t columns) : rows_(rows), columns_(columns), values_(rows * columns) {}

  /// From one or more rows of `f32`.
  explicit Matrix(std::span<const Array> rows);

  std::size_t rows() const { return rows_; }
  std::size_t columns() const { return columns_; }
  std::span<float> operator[](std::size_t row) { return {values_.data() + row * columns_, columns_}; }
  std::span<const float> operator[](std::size_t row) const {
    return {values_.data() + row * columns_, columns_};
  }
  std::span<const float> values() const { return values_; }

  Matrix rows_at(std::span<const std::size_t> indices) const;

  /// Subtracts the mean row from each.
  void centre();

  /// Gives each row a length of 1. One that holds only rounding errors becomes zeros.
  void normalize();

  /// Copies what is below the diagonal to above it.
  void mirror();

 private:
  std::size_t rows_;
  std::size_t columns_;
  std::vector<float> values_;
};

/// `b` is at least as long as `a`.
float dot(std::span<const float> a, std::span<const float> b);

/// About their mean.
double variance_of(std::span<const float> values);

/// `sum += factor * values`
void add_scaled(std::span<float> sum, float factor, std::span<const float> values);

/// The product of each two rows.
Matrix gram(const Matrix& matrix, ThreadPool& threads);

/// Of a symmetric matrix that is positive definite.
Matrix inverse(Matrix matrix, ThreadPool& threads);

}  // namespace levin::tasks
