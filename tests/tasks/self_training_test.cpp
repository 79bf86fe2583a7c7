// What texts without labels do to a head: they help where they can, and do no harm where they cannot.

#include "tasks/classification/self_training.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "tasks/classification/pseudo_labels.hpp"
#include "tasks/heads/matrix.hpp"

namespace levin::tasks {
namespace {

constexpr int kWidth = 48;
constexpr int kClasses = 3;
constexpr int kFew = 4;

struct Rows {
  std::vector<Array> features;
  std::vector<int> labels;
};

// A class stands out in the feature with its number, and all features have noise.
Rows rows_of(std::uint32_t seed, const std::vector<int>& class_sizes, int first_feature = 0) {
  Rows rows;
  for (int id = 0; id < kClasses; ++id) {
    for (int count = 0; count < class_sizes[id]; ++count) {
      const std::uint32_t row = random::draw(seed, rows.labels.size());
      std::vector<float> values(kWidth);
      for (int i = 0; i < kWidth; ++i) values[i] = static_cast<float>(random::draw(row, i) % 1000) / 500 - 1;
      values[first_feature + id] += first_feature == 0 ? 1.5F : 4;
      rows.features.emplace_back(values);
      rows.labels.push_back(id);
    }
  }
  return rows;
}

LinearHead head_of_means(const Rows& rows) {
  Array means(DType::f32, {kClasses, kWidth});
  for (std::size_t row = 0; row < rows.labels.size(); ++row) {
    for (int i = 0; i < kWidth; ++i)
      means.mutable_values<float>()[rows.labels[row] * kWidth + i] +=
          rows.features[row].values<float>()[i] / kFew;
  }
  return head_of_directions(means, rows.features);
}

double accuracy(const LinearHead& head, const Rows& rows) {
  double right = 0;
  for (std::size_t row = 0; row < rows.labels.size(); ++row) {
    const std::vector<float> logits = head.logits(rows.features[row]);
    right += std::ranges::max_element(logits) - logits.begin() == rows.labels[row] ? 1 : 0;
  }
  return right / static_cast<double>(rows.labels.size());
}

// Over several draws of the labelled rows.
double mean_gain(const Rows& unlabelled, const Rows& test) {
  constexpr int kDraws = 5;
  double gain = 0;
  for (int seed = 0; seed < kDraws; ++seed) {
    const Rows labelled = rows_of(100 + seed, {kFew, kFew, kFew});
    const LinearHead head = head_of_means(labelled);
    std::vector<Array> features = unlabelled.features;
    features.insert(features.end(), labelled.features.begin(), labelled.features.end());
    const EncodedTexts encoded{features, head};
    gain += accuracy(learn_from_texts(encoded, encoded, labelled.labels, 1).value_or(head), test) -
            accuracy(head, test);
  }
  return gain / kDraws;
}

TEST(SelfTraining, HelpsWithEvenAndWithUnevenClasses) {
  EXPECT_GT(mean_gain(rows_of(1, {200, 200, 200}), rows_of(2, {200, 200, 200})), 0.05);
  EXPECT_GT(mean_gain(rows_of(1, {540, 30, 30}), rows_of(2, {540, 30, 30})), 0.05);
}

TEST(SelfTraining, DoesNoHarmWithTextsOfAnotherKindOrWithAHandful) {
  const Rows test = rows_of(2, {200, 200, 200});
  EXPECT_GT(mean_gain(rows_of(1, {200, 200, 200}, 10), test), -0.01);
  EXPECT_GT(mean_gain(rows_of(1, {1, 0, 0}), test), -0.01);
}

TEST(SelfTraining, FromNamesLosesNoClassThatTheTextsLack) {
  // The names are the classes' centres, blurred by the noise of 20 rows.
  const Rows blurred = rows_of(3, {20, 20, 20});
  Matrix centres(kClasses, kWidth);
  for (std::size_t row = 0; row < blurred.labels.size(); ++row)
    add_scaled(centres[blurred.labels[row]], 1.0F / 20, blurred.features[row].values<float>());
  std::vector<Array> names;
  names.reserve(kClasses);
  for (int id = 0; id < kClasses; ++id)
    names.emplace_back(std::vector(centres[id].begin(), centres[id].end()));
  centres.centre();
  const Array directions(std::vector(centres.values().begin(), centres.values().end()), {kClasses, kWidth});
  const Rows test = rows_of(2, {200, 200, 200});
  const double alone = accuracy({directions, Array(DType::f32, {kClasses})}, test);
  for (const auto& sizes : {std::vector{200, 200, 200}, {200, 200, 0}, {400, 0, 0}, {3, 3, 3}})
    EXPECT_GT(accuracy(learn_from_names(names, directions, rows_of(1, sizes).features), test), alone - 0.03);
}

TEST(SelfTraining, GivesFiniteWeightsWhereAllTextsAreAlike) {
  const LinearHead head = head_of_means(rows_of(1, {kFew, kFew, kFew}));
  for (const std::size_t count : {1, 20}) {
    const LinearHead moved = self_train(head, std::vector(count, Array(std::vector<float>(kWidth, 1))), {});
    for (const Array& values : {moved.weight, moved.bias})
      EXPECT_TRUE(std::ranges::all_of(values.values<float>(), [](float x) { return std::isfinite(x); }));
  }
}

}  // namespace
}  // namespace levin::tasks
