#include <gmock/gmock.h>

#include <limits>

#include "formats/safetensors.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kSteps = 20;

/// Made by tests/fixtures/make_optimizer_reference.py.
const NamedArrays& reference() {
  static const auto kFile = formats::read_safetensors(source_dir() / "tests/fixtures/optimizers.safetensors");
  return kFile.tensors;
}

Array part_of(const std::string& name, std::size_t index, std::size_t size) {
  const auto values = reference().at(name).values<float>().subspan(index * size, size);
  return std::vector(values.begin(), values.end());
}

std::vector<Example> batch_at(int step) {
  std::vector<Example> batch;
  for (int i = 5 * step; i < 5 * (step + 1); ++i) {
    batch.push_back({.values = {{"x", part_of("x", i, 4)}, {"y", part_of("y", i, 3)}}});
  }
  return batch;
}

struct Regression {
  Regression() { parameters.set_all(reference()); }

  Loss loss(Step& /*step*/, const Batch& batch) const {
    return mean(square(tanh(layer(batch["x"])) - batch["y"]));
  }

  /// As a row of the reference has them.
  Array values() const {
    std::vector<float> all;
    for (const Array& array : {parameters.get("weight"), parameters.get("bias")}) {
      all.insert(all.end(), array.values<float>().begin(), array.values<float>().end());
    }
    return all;
  }

  Parameters parameters;
  Linear layer{parameters.root(), 4, 3};
};

void expect_reference(const std::string& name, const Optimizer& optimizer,
                      const UpdateOptions& options = {}) {
  const Regression model;
  TrainingStep train(model, optimizer, on_cpu(), options);
  for (int step = 0; step < kSteps; ++step) {
    train(batch_at(step));
    ASSERT_LT(largest_difference(model.values(), part_of(name, step, 15)), 2e-6)
        << name << " at step " << step;
  }
}

constexpr SGD kSgd{.learning_rate = 0.1, .weight_decay = 0.1};
constexpr AdamW kAdamW{.learning_rate = 0.05, .beta1 = 0.8, .epsilon = 1e-3, .weight_decay = 0.1};

TEST(Optimizers, MatchPyTorch) {
  expect_reference("sgd", kSgd);
  expect_reference("momentum", SGD{.learning_rate = 0.1, .momentum = 0.9, .weight_decay = 0.1});
  expect_reference("nesterov",
                   SGD{.learning_rate = 0.1, .momentum = 0.9, .nesterov = true, .weight_decay = 0.1});
  expect_reference("adam", Adam{.learning_rate = 0.05, .weight_decay = 0.1});
  expect_reference("adamw", kAdamW);
  expect_reference("lamb", LAMB{.learning_rate = 0.05, .weight_decay = 0.1});
}

TEST(Optimizers, ClippingAndGroupsMatchPyTorch) {
  expect_reference("clip_norm", kSgd, {.clip_norm = 0.7});
  expect_reference("clip_norm", kSgd, {.accumulate = 2, .clip_norm = 0.7});
  expect_reference("clip_value", kSgd, {.clip_value = 0.1});
  expect_reference("groups", kAdamW, {.groups = {{"b*", 3, 0.5}, {"bias", 7}}});
}

TEST(Schedules, MatchTransformers) {
  for (const double warmup : {5.0, 0.25}) {
    const std::map<std::string, Schedule> schedules{{"constant", constant_schedule(warmup)},
                                                    {"linear", linear_schedule(warmup)},
                                                    {"cosine", cosine_schedule(warmup)}};
    for (const auto& [name, schedule] : schedules) {
      for (int done = 0; done < kSteps; ++done) {
        EXPECT_NEAR(schedule(done, kSteps), reference().at(name).at(done), 1e-7) << name << " after " << done;
      }
    }
  }
  EXPECT_EQ(linear_schedule(0.07)(7, 100), 1);
  EXPECT_EQ(linear_schedule()(0, 1), 1);
  EXPECT_EQ(cosine_schedule(5)(30, 20), 0);
}

TEST(Schedules, WsdRisesHoldsAndFalls) {
  const Schedule schedule = wsd_schedule(10, 0.25);
  for (const auto& [done, factor] :
       std::map<int, double>{{0, 0}, {5, 0.5}, {10, 1}, {70, 1}, {80, 0.5}, {90, 0}})
    EXPECT_DOUBLE_EQ(schedule(done, 90), factor) << "after " << done;
  EXPECT_THROW(wsd_schedule(10, 0), InputError);
}

TEST(Optimizers, ANonFiniteStepChangesNothingAndIsNamed) {
  for (const int accumulate : {1, 2}) {
    const Regression model;
    TrainingStep train(model, kAdamW, on_cpu(), {.accumulate = accumulate});
    std::vector<Example> poisoned = batch_at(0);
    poisoned.back().values["y"].mutable_values<float>()[0] = std::numeric_limits<float>::quiet_NaN();

    train(batch_at(0));
    EXPECT_EQ(train.first_skipped_step(), std::nullopt);
    const Array before = model.values();
    train(poisoned);
    EXPECT_THAT(train.metrics().at("loss"), ::testing::IsNan());
    train(poisoned);
    EXPECT_EQ(model.values(), before);

    // The moments and their bias correction go on as if those steps had never been.
    for (int step = 1; step < kSteps; ++step) train(batch_at(step));
    EXPECT_EQ(train.first_skipped_step(), 2);
    EXPECT_LT(largest_difference(model.values(), part_of("adamw", kSteps - 1, 15)), 2e-6);
  }
}

TEST(Optimizers, FrozenParametersKeepTheirBytes) {
  for (const char* precision : {"32", "bf16-true"}) {
    Regression model;
    model.parameters.freeze("weight");
    TrainingStep train(model, kAdamW, on_cpu(precision));
    train(batch_at(0));
    train.close();
    EXPECT_EQ(model.parameters.get("weight"), reference().at("weight"));
    EXPECT_GT(largest_difference(model.parameters.get("bias"), reference().at("bias")), 0.03);
  }
}

struct SignDescent {
  double learning_rate = 0.25;

  static std::vector<std::string> state() { return {}; }
  static std::string describe() { return "SignDescent"; }
  static void update(Update& update) {
    update.weight = update.weight - update.learning_rate * where(update.gradient > 0.0, 1.0, -1.0);
  }
};

TEST(Optimizers, UsersCanWriteTheirOwn) {
  const Regression model;
  const Array before = model.values();
  TrainingStep train(model, SignDescent{}, on_cpu());
  train(batch_at(0), 0.5);
  for (int i = 0; i < before.size(); ++i)
    EXPECT_NEAR(std::abs(model.values().at(i) - before.at(i)), 0.125, 1e-6);
}

TEST(Optimizers, WrongSettingsAreRefused) {
  Regression model;
  const auto error_with = [&](const Optimizer& optimizer, const UpdateOptions& options = {}) {
    return error_from<InputError>([&] { TrainingStep(model, optimizer, on_cpu(), options)(batch_at(0)); });
  };
  EXPECT_THAT(error_with(AdamW{.beta2 = 1}), HasSubstr("beta2 is 1"));
  EXPECT_THAT(error_with(AdamW{.learning_rate = -1}), HasSubstr("learning rate of step 1 is -1"));
  EXPECT_THAT(error_with(kSgd, {.accumulate = 0}), HasSubstr("`update.accumulate` is 0"));
  EXPECT_THAT(error_with(kSgd, {.groups = {{"head"}}}), HasSubstr("matches the group \"head\""));
  EXPECT_THAT(error_from<InputError>([] { linear_schedule(-1); }), HasSubstr("warm-up is -1"));
  model.parameters.freeze("*");
  EXPECT_THAT(error_with(kSgd), HasSubstr("nothing to train"));
}

}  // namespace
}  // namespace levin::testing
