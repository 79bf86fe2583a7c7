// The intervals of the estimates, against known figures and against draws from a known population.

#include "tasks/heads/estimate.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>
#include <vector>

#include "core/random.hpp"

namespace levin::tasks {
namespace {

class Draws {
 public:
  double uniform() { return (static_cast<double>(random::draw64(7, count_++) >> 12U) + 0.5) / 0x1p52; }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::uint64_t count_ = 0;
};

double share_that_holds(double truth, int tries, const std::function<Estimate()>& estimate_once) {
  double held = 0;
  for (int i = 0; i < tries; ++i) {
    const Estimate estimate = estimate_once();
    held += estimate.low <= truth && truth <= estimate.high ? 1 : 0;
  }
  return held / tries;
}

// The bounds are those of SciPy's binomtest(...).proportion_ci(method="wilson").
TEST(Estimate, OfAnAccuracyHasWilsonsInterval) {
  const Estimate estimate = accuracy_estimate(81.0 / 263, 263);
  EXPECT_EQ(estimate.metric, "accuracy");
  EXPECT_EQ(estimate.value, 81.0 / 263);
  EXPECT_NEAR(estimate.low, 0.2553, 1e-4);
  EXPECT_NEAR(estimate.high, 0.3662, 1e-4);
  EXPECT_NEAR(accuracy_estimate(0, 20).high, 0.1611, 1e-4);
  EXPECT_NEAR(accuracy_estimate(0, 20).low, 0, 1e-12);
  EXPECT_NEAR(accuracy_estimate(1, 20).high, 1, 1e-12);
}

TEST(Estimate, FromRowsWithoutAMistakeStillHasAnInterval) {
  const double low = accuracy_estimate(1, 20).low;
  EXPECT_NEAR(mean_estimate("f1", std::vector(20, 1.0)).low, low, 1e-9);
  EXPECT_NEAR(mean_estimate("f1", std::vector(20, 0.0)).high, 1 - low, 1e-9);

  std::vector<Hits> rows(20, {1, 1, 1});
  rows.resize(500);  // Rows without an entity add no certainty.
  EXPECT_NEAR(f1_estimate("f1", rows).low, low, 1e-9);
  const Estimate unknown = f1_estimate("f1", std::vector<Hits>(5));
  EXPECT_EQ(unknown.high - unknown.low, 1);
}

TEST(Estimate, OfManyRowsIsAsNarrowAsTheirNumberAllows) {
  std::vector<double> scores(100000);
  for (std::size_t row = 0; row < scores.size(); ++row) scores[row] = row % 10 < 7 ? 1 : 0;
  const Estimate estimate = mean_estimate("mrr", scores);
  const Estimate wilson = accuracy_estimate(0.7, 100000);
  EXPECT_NEAR(estimate.low, wilson.low, 3e-4);
  EXPECT_NEAR(estimate.high, wilson.high, 3e-4);
  EXPECT_EQ(mean_estimate("mrr", scores).low, estimate.low);
}

TEST(Estimate, HoldsTheF1OfThePopulationIn95PercentOfSamples) {
  Draws draws;
  const double share = share_that_holds(2 * 0.7 / 1.7, 400, [&] {
    std::vector<Hits> rows(100);
    for (Hits& row : rows) row = draws.uniform() < 0.7 ? Hits{3, 3, 3} : Hits{3, 0, 0};
    return f1_estimate("f1", rows);
  });
  EXPECT_NEAR(share, 0.95, 0.03);
}

TEST(Estimate, HoldsTheCorrelationOfThePopulation) {
  Draws draws;
  // Spearman's correlation for a normal distribution whose Pearson's is 0.6.
  const double share = share_that_holds(6 / std::numbers::pi * std::asin(0.3), 100, [&] {
    std::vector<float> truths(40);
    std::vector<float> predictions(40);
    for (std::size_t row = 0; row < truths.size(); ++row) {
      truths[row] = static_cast<float>(draws.normal());
      predictions[row] = static_cast<float>(0.6 * truths[row] + 0.8 * draws.normal());
    }
    return spearman_estimate(truths, predictions);
  });
  EXPECT_GE(share, 0.9);
}

Estimate accuracy_difference(int rows, int gained, int lost) {
  std::vector<Hits> first;
  std::vector<Hits> second;
  for (int row = 0; row < rows; ++row) {
    first.push_back({1, 1, row < lost ? 0.0 : 1.0});
    second.push_back({1, 1, row >= lost && row < lost + gained ? 0.0 : 1.0});
  }
  return f1_difference("accuracy", first, second);
}

// Bonett and Price's formula gives 8/102 -+ 1.96 sqrt(16/102 - (8/102)^2) / sqrt(102).
TEST(Difference, OfAccuraciesHasBonettAndPricesInterval) {
  const Estimate difference = accuracy_difference(100, 11, 3);
  EXPECT_NEAR(difference.value, 0.08, 1e-12);
  EXPECT_NEAR(difference.low, 0.0031, 1e-4);
  EXPECT_NEAR(difference.high, 0.1538, 1e-4);
}

// As by the exact sign test, five rows that all go one way may be luck, and six are not.
TEST(Difference, AFewRowsProveNothing) {
  EXPECT_LT(accuracy_difference(1000, 5, 0).low, 0);
  EXPECT_GT(accuracy_difference(1000, 6, 0).low, 0);
  EXPECT_GT(accuracy_difference(3, 0, 0).high, 0.5);
}

// The second model also misses a tenth of what the first finds. Their recalls are 0.8 and 0.72, and each adds
// 0.3 wrong labels to a row's two.
TEST(Difference, OfF1sHoldsTheTruthAndIsNarrowerThanEitherInterval) {
  Draws draws;
  std::vector<Hits> first;
  const auto once = [&] {
    first.clear();
    std::vector<Hits> second;
    for (int row = 0; row < 200; ++row) {
      first.push_back({2, draws.uniform() < 0.3 ? 1.0 : 0.0});
      second.push_back(first.back());
      for (int label = 0; label < 2; ++label) {
        const double luck = draws.uniform();
        if (luck < 0.8) first.back() += {0, 1, 1};
        if (luck < 0.72) second.back() += {0, 1, 1};
      }
    }
    return f1_difference("f1", first, second);
  };
  EXPECT_NEAR(share_that_holds(3.2 / 3.9 - 2.88 / 3.74, 1000, once), 0.96, 0.025);
  const Estimate difference = once();
  const Estimate alone = f1_estimate("f1", first);
  EXPECT_LT(difference.high - difference.low, alone.high - alone.low);
}

}  // namespace
}  // namespace levin::tasks
