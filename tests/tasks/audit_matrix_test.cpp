#include <gtest/gtest.h>

#include <algorithm>

#include "core/random.hpp"
#include "tasks/audit/similarity.hpp"

namespace levin::tasks {
namespace {

Matrix random_matrix(std::size_t rows, std::size_t columns) {
  Matrix matrix(rows, columns);
  std::uint32_t draws = 0;
  for (std::size_t row = 0; row < rows; ++row) {
    for (float& value : matrix[row]) value = static_cast<float>(random::draw(3, draws++) % 2001) / 1000 - 1;
  }
  return matrix;
}

TEST(AuditMatrix, TimesItsInverseIsTheIdentityOnAnyThreads) {
  ThreadPool one(1);
  ThreadPool three(3);
  Matrix kernel = gram(random_matrix(53, 21), one);
  for (std::size_t i = 0; i < kernel.rows(); ++i) kernel[i][i] += 1;
  const Matrix result = inverse(kernel, three);
  EXPECT_TRUE(std::ranges::equal(result.values(), inverse(kernel, one).values()));
  for (std::size_t i = 0; i < kernel.rows(); ++i) {
    for (std::size_t j = 0; j < kernel.rows(); ++j) {
      double sum = 0;
      for (std::size_t k = 0; k < kernel.rows(); ++k) sum += kernel[i][k] * result[k][j];
      EXPECT_NEAR(sum, i == j ? 1 : 0, 1e-4);
    }
  }
}

TEST(AuditMatrix, BlocksKeepLikeRowsTogether) {
  Matrix vectors = random_matrix(40, 5);
  std::vector<Indices> clusters(2);
  for (std::size_t row = 0; row < vectors.rows(); ++row) {
    vectors[row][3] += row % 2 == 0 ? 5 : -5;
    clusters[row % 2].push_back(row);
  }
  EXPECT_TRUE(std::ranges::is_permutation(blocks_of(vectors, 25), clusters));
}

}  // namespace
}  // namespace levin::tasks
