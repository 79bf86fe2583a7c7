// The linear probe with the names of classes, and the folds that judge it.

#include <gmock/gmock.h>

#include "core/random.hpp"
#include "tasks/classification/class_names.hpp"
#include "tasks/classification/folds.hpp"
#include "tasks/heads/linear_probe.hpp"

namespace levin::tasks {
namespace {

constexpr int kWidth = 64;

// The first feature tells the class, and the others are noise.
Array features_of(int row) {
  std::vector<float> values;
  values.reserve(kWidth);
  for (int i = 0; i < kWidth; ++i)
    values.push_back(static_cast<float>(random::draw(row, i) % 1000) / 500 - 1);
  values[0] += row % 2 == 0 ? 0.8F : -0.8F;
  return values;
}

Array names_along(int feature, float sign) {
  Array names(DType::f32, {2, kWidth});
  names.mutable_values<float>()[feature] = sign;
  names.mutable_values<float>()[kWidth + feature] = -sign;
  return names;
}

double accuracy_with(const std::optional<Array>& names) {
  std::vector<Array> features;
  std::vector<Array> labels;
  for (int row = 0; row < 16; ++row) {
    features.push_back(features_of(row));
    labels.emplace_back(row % 2);
  }
  const LinearHead head = fit_linear_head(features, labels, 2, 1, names);
  double right = 0;
  for (int row = 16; row < 1016; ++row) {
    const std::vector<float> logits = head.logits(features_of(row));
    right += (logits[1] > logits[0]) == (row % 2 == 1) ? 1 : 0;
  }
  return right / 1000;
}

TEST(Probe, GainsFromNamesThatTheRowsBearOutAndIgnoresThoseThatMislead) {
  const double plain = accuracy_with(std::nullopt);
  EXPECT_GT(accuracy_with(names_along(0, 1)), plain + 0.05);
  EXPECT_NEAR(accuracy_with(names_along(0, -1)), plain, 0.005);
}

TEST(ClassNames, AreReadAsWordsUnlessTheyAreCodes) {
  EXPECT_EQ(spoken_name("card_arrival"), "card arrival");
  EXPECT_EQ(spoken_name("CardArrival"), "Card Arrival");
  EXPECT_EQ(spoken_name("好"), "好");
  for (const char* code : {"0", "1.0", "A7", "x_2", ""}) EXPECT_EQ(spoken_name(code), "");
}

TEST(Folds, JudgeEachRowOnceAndNeverByItsCopy) {
  std::vector<LabelledText> rows;
  rows.reserve(48);
  std::vector<std::uint64_t> keys;
  keys.reserve(48);
  for (int row = 0; row < 48; ++row) {
    rows.push_back({.target = static_cast<double>(row % 3)});
    keys.push_back(random::draw(row % 24, 0));
  }
  std::vector<int> times(rows.size());
  for (const Fold& fold : folds_of(rows, keys, 4)) {
    EXPECT_EQ(fold.train.size(), 36);
    std::vector<int> of_class(3);
    for (const std::size_t row : fold.judged) {
      ++times[row];
      ++of_class[row % 3];
      EXPECT_THAT(fold.judged, ::testing::Contains((row + 24) % 48));
    }
    EXPECT_THAT(of_class, ::testing::Each(4));
  }
  EXPECT_THAT(times, ::testing::Each(1));
}

}  // namespace
}  // namespace levin::tasks
