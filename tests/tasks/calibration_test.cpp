#include "tasks/classification/calibration.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "core/random.hpp"

namespace levin::tasks {
namespace {

// Rows whose true log odds are `scale` times their logits'.
std::vector<HeldOutLogits> rows_with(double scale, int count) {
  const auto uniform = [](int row, int i) { return random::draw(row, i) % 10'000 / 10'000.0; };
  std::vector<HeldOutLogits> rows;
  for (int row = 0; row < count; ++row) {
    const double odds = 8 * uniform(row, 0) - 4;
    rows.push_back(
        {{0, static_cast<float>(odds / scale)}, uniform(row, 1) < 1 / (1 + std::exp(-odds)) ? 1 : 0});
  }
  return rows;
}

TEST(Calibration, FindsTheScaleOfScoresThatAreTooShyOrTooSure) {
  for (const double scale : {0.3, 1.0, 4.0}) EXPECT_NEAR(fit_scale(rows_with(scale, 3000)) / scale, 1, 0.1);
}

TEST(Calibration, AFewRowsThatAreAllRightDoNotMakeItCertain) {
  const std::vector<HeldOutLogits> rows(18, {{0, 10}, 1});
  EXPECT_NEAR(1 / (1 + std::exp(-10 * fit_scale(rows))), 19.0 / 20, 0.03);
}

TEST(Calibration, TheSpreadOfLogitsIgnoresTheirLevelAndIsNeverZero) {
  EXPECT_DOUBLE_EQ(spread(std::vector<HeldOutLogits>{{{-3, 3}}, {{16, 10}}}), 3);
  EXPECT_GT(spread(std::vector<HeldOutLogits>{{{5, 5}}}), 0);
  EXPECT_GT(spread({}), 0);
}

TEST(Calibration, AClassWithoutTrainingRowsIsNotRaised) {
  EXPECT_EQ(calibrate(rows_with(1, 100), std::vector<std::int64_t>{20, 0}).shifts,
            (std::vector<double>{0, 0}));
}

TEST(Calibration, RaisesRareClassesAndLeavesEvenOnesAlone) {
  const std::vector<HeldOutLogits> rows = rows_with(1, 1000);
  EXPECT_EQ(calibrate(rows, std::vector<std::int64_t>{500, 500}).shifts, (std::vector<double>{0, 0}));
  const std::vector<double> shifts = calibrate(rows, std::vector<std::int64_t>{900, 100}).shifts;
  EXPECT_EQ(shifts[0], 0);
  EXPECT_GT(shifts[1], 0);
  EXPECT_LT(shifts[1], std::log(9) / 2) << "so many rows near the border make full leveling costly";
}

}  // namespace
}  // namespace levin::tasks
