#include "levin/sampling.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "levin/trainer.hpp"
#include "support/errors.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

std::vector<Example> alike(int count) { return std::vector(count, Example{.values = {{"x", 0.0F}}}); }

struct Drawing {
  Scope scope;
  std::function<Tensor(const Batch&, const Tensor& seed)> draw;

  Tensor forward(Step& step, const Batch& batch) const { return draw(batch, step.seed(scope)); }
};

struct Moments {
  double mean = 0;
  double deviation = 0;
  double of_neighbours = 0;  // The correlation of each element with the next.
};

Moments moments_of(const std::function<Tensor(const Tensor& x, const Tensor& seed)>& draw) {
  const Drawing model{Parameters().root(),
                      [&](const Batch& batch, const Tensor& seed) { return draw(batch.zeros({200}), seed); }};
  std::vector<double> values;
  for (const Prediction& row : Predictor(model, on_cpu())(alike(200))) {
    for (std::int64_t i = 0; i < row[0].size(); ++i) values.push_back(row[0].at(i));
  }
  const auto count = static_cast<double>(values.size());
  Moments found;
  for (const double value : values) found.mean += value / count;
  double variance = 0;
  for (const double value : values) variance += std::pow(value - found.mean, 2) / count;
  for (std::size_t i = 1; i < values.size(); ++i)
    found.of_neighbours += (values[i] - found.mean) * (values[i - 1] - found.mean) / variance / count;
  found.deviation = std::sqrt(variance);
  return found;
}

// Four standard errors of 40,000 draws are a fiftieth of their deviation.
void expect_moments(const Moments& found, double mean, double deviation) {
  EXPECT_NEAR(found.mean, mean, deviation / 50);
  EXPECT_NEAR(found.deviation, deviation, deviation / 50);
  EXPECT_NEAR(found.of_neighbours, 0, 0.02);
}

TEST(Sampling, DrawsHaveTheirDistributions) {
  expect_moments(moments_of([](const auto& x, const auto& seed) { return uniform_like(x, seed); }), 0.5,
                 std::sqrt(1.0 / 12));
  expect_moments(moments_of([](const auto& x, const auto& seed) { return normal_like(x, seed); }), 0, 1);
  expect_moments(moments_of([](const auto& x, const auto& seed) { return normal_like(x, seed) > 1.0; }),
                 0.1587, 0.3654);
  expect_moments(moments_of([](const auto& x, const auto& seed) { return bernoulli(x + 0.2, seed); }), 0.2,
                 0.4);
  const Tensor logits = log(constant(std::vector{0.5F, 0.0F, 0.2F, 0.3F}));
  expect_moments(moments_of([&](const auto& x, const auto& seed) {
                   return categorical(expand_dims(x, -1) + logits, seed);
                 }),
                 1.3, std::sqrt(3.5 - 1.3 * 1.3));
  EXPECT_THAT(error_from<InputError>([&] { normal_like(logits, 7); }), HasSubstr("needs a u32 scalar"));
}

TEST(Sampling, EachBatchOfAPredictionDrawsAnewAndEachRunTheSame) {
  const Drawing model{Parameters().root(),
                      [](const Batch& batch, const Tensor& seed) { return uniform_like(batch["x"], seed); }};
  const auto drawn = [&](std::uint64_t seed) {
    std::set<double> values;
    Trainer({.batch_size = 4, .seed = seed, .accelerator = on_cpu().accelerator})
        .predict(model, ExampleList(alike(12)),
                 [&](std::int64_t /*index*/, Prediction row) { values.insert(row[0].item()); });
    return values;
  };
  EXPECT_EQ(drawn(1).size(), 12);
  EXPECT_EQ(drawn(1), drawn(1));
  EXPECT_NE(drawn(1), drawn(2));
  const Predictor predict(model, on_cpu());
  EXPECT_NE(predict(alike(1)), predict(alike(1)));
}

}  // namespace
}  // namespace levin::testing
