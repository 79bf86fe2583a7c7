#include "tasks/heads/matrix.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace levin::tasks {

Matrix::Matrix(std::span<const Array> rows) : Matrix(rows.size(), rows.front().size()) {
  for (std::size_t row = 0; row < rows_; ++row)
    std::ranges::copy(rows[row].values<float>(), (*this)[row].begin());
}

Matrix Matrix::rows_at(std::span<const std::size_t> indices) const {
  Matrix some(indices.size(), columns_);
  for (std::size_t i = 0; i < indices.size(); ++i) std::ranges::copy((*this)[indices[i]], some[i].begin());
  return some;
}

void Matrix::centre() {
  std::vector<double> sums(columns_);
  for (std::size_t row = 0; row < rows_; ++row)
    std::ranges::transform(sums, (*this)[row], sums.begin(), std::plus());
  const std::vector<float> total(sums.begin(), sums.end());
  for (std::size_t row = 0; row < rows_; ++row)
    add_scaled((*this)[row], -1 / static_cast<float>(rows_), total);
}

void Matrix::normalize() {
  constexpr float kLeastLength = 1e-4F;
  for (std::size_t row = 0; row < rows_; ++row) {
    const float length = std::sqrt(dot((*this)[row], (*this)[row]));
    for (float& value : (*this)[row]) value = length > kLeastLength ? value / length : 0;
  }
}

void Matrix::mirror() {
  for (std::size_t i = 0; i < rows_; ++i) {
    for (std::size_t j = 0; j < i; ++j) (*this)[j][i] = (*this)[i][j];
  }
}

// The compiler keeps the separate sums in vector registers.
float dot(std::span<const float> a, std::span<const float> b) {
  constexpr std::size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  std::size_t done = 0;
  for (; done + kLanes <= a.size(); done += kLanes) {
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[done + lane] * b[done + lane];
  }
  float total = std::reduce(sums.begin(), sums.end());
  for (; done < a.size(); ++done) total += a[done] * b[done];
  return total;
}

double variance_of(std::span<const float> values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const float value : values) squares += (value - mean) * (value - mean);
  return squares / count;
}

void add_scaled(std::span<float> sum, float factor, std::span<const float> values) {
  for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += factor * values[i];
}

Matrix gram(const Matrix& matrix, ThreadPool& threads) {
  Matrix products(matrix.rows(), matrix.rows());
  threads.for_each(static_cast<std::int64_t>(matrix.rows()), [&](std::size_t i, int /*thread*/) {
    for (std::size_t j = 0; j <= i; ++j) products[i][j] = dot(matrix[i], matrix[j]);
  });
  products.mirror();
  return products;
}

// With Cholesky's factor L, the inverse is U * transpose(U), where U is the transpose of L's inverse.
Matrix inverse(Matrix matrix, ThreadPool& threads) {
  const std::size_t size = matrix.rows();
  for (std::size_t i = 0; i < size; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const float rest = matrix[i][j] - dot(matrix[i].first(j), matrix[j]);
      matrix[i][j] = j < i ? rest / matrix[j][j] : std::sqrt(rest);
    }
  }
  Matrix upper(size, size);
  threads.for_each(static_cast<std::int64_t>(size), [&](std::size_t j, int /*thread*/) {
    upper[j][j] = 1 / matrix[j][j];
    for (std::size_t i = j + 1; i < size; ++i)
      upper[j][i] = -dot(matrix[i].subspan(j, i - j), upper[j].subspan(j)) / matrix[i][i];
  });
  threads.for_each(static_cast<std::int64_t>(size), [&](std::size_t i, int /*thread*/) {
    for (std::size_t j = 0; j <= i; ++j) matrix[i][j] = dot(upper[i].subspan(i), upper[j].subspan(i));
  });
  matrix.mirror();
  return matrix;
}

}  // namespace levin::tasks
