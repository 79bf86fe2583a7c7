#include "tasks/multi_label/thresholds.hpp"

#include <gtest/gtest.h>

#include <array>

#include "core/random.hpp"

namespace levin::tasks {
namespace {

TEST(Thresholds, ARowsOwnLabelsHaveNoPartInThoseThatItIsGiven) {
  constexpr std::array kDue{0};
  std::vector<ScoredRow> rows;
  for (std::uint32_t row = 0; row < 100; ++row) {
    rows.push_back({.scores = {(random::draw(row, 0) % 98 + 1) / 100.0}});
    if (rows.back().scores[0] > 0.6) rows.back().due = kDue;
  }
  const std::vector<double> thresholds = thresholds_for(rows, 1);
  const std::vector<std::vector<int>> given = cross_validated_labels(rows, 1);

  // Every fifth row is in one fold.
  for (std::size_t row = 0; row < rows.size(); row += 5) rows[row].due = kDue;
  EXPECT_LT(thresholds_for(rows, 1)[0], thresholds[0]);
  const std::vector<std::vector<int>> later = cross_validated_labels(rows, 1);
  EXPECT_NE(later, given);
  for (std::size_t row = 0; row < rows.size(); row += 5) EXPECT_EQ(later[row], given[row]) << row;
}

}  // namespace
}  // namespace levin::tasks
