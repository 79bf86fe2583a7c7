#include <gmock/gmock.h>

#include <future>
#include <stdexcept>

#include "core/environment.hpp"
#include "cpu/backend.hpp"
#include "levin/environment.hpp"
#include "levin/inspect.hpp"
#include "levin/plan.hpp"
#include "levin/trainer.hpp"
#include "support/errors.hpp"
#include "train/step/run_resources.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Events = std::vector<std::string>;

NamedArrays weights_after_training(std::string_view precision) {
  const Parameters parameters;
  TrainingStep train(Encoder{parameters.root()}, AdamW{}, on_cpu(precision));
  for (int step = 0; step < 4; ++step) train(sentences(step % 2, 3));
  train.close();
  return parameters.get_all();
}

TEST(Precision, ProductsTakeItsTypeAtEveryStep) {
  for (const std::string_view name : {"bf16-mixed", "bf16-true", "32"}) {
    for (const int accumulate : {1, 2}) {
      const Parameters parameters;
      WatchedBackend backend;
      train::CompiledModel runner(
          backend, Encoder{parameters.root()},
          {.types = precision_named(name)->types(), .optimizer = AdamW{}, .update = {accumulate}});
      for (int step = 1; step <= 3; ++step) {
        backend.runs.clear();
        runner.train(runner.prepare(sentences(step, 2)), step, 1e-3);
        WatchedBackend::Run all;
        for (const auto& run : backend.runs)
          all = {all.f32_products + run.f32_products, all.bf16_products + run.bf16_products};
        // Seven linear layers and attention's two products, each with two more in the backward pass.
        EXPECT_GE(name == "32" ? all.f32_products : all.bf16_products, 27) << name;
        EXPECT_EQ(name == "32" ? all.bf16_products : all.f32_products, 0) << name;
      }
    }
  }
}

struct Scaled {
  Linear layer;
  Loss loss(Step& /*step*/, const Batch& batch) const { return mean(layer(batch["x"])); }
};

// bf16 has 8 bits of precision, so it takes 1 + 2^-10 for 1.
TEST(Precision, TheKernelsReallyRoundTheirInputs) {
  const std::vector<Example> batch{{.values = {{"x", std::vector{1 + 0x1p-10F}}}}};
  for (const std::string_view name : {"bf16-mixed", "bf16-true", "32"}) {
    const Parameters parameters;
    TrainingStep train(Scaled{{parameters.root(), 1, 1, {Init::ones(), false}}}, SGD{0}, on_cpu(name));
    for (int step = 0; step < 5; ++step) {
      train(batch);
      EXPECT_EQ(train.metrics().at("loss"), name == "32" ? 1 + 0x1p-10 : 1) << name;
      EXPECT_NEAR(train.metrics().at("gradient_norm"), train.metrics().at("loss"), 1e-6) << name;
    }
  }
}

// Each step takes 1e-4 from weights whose neighbours in bf16 are 4e-3 away.
TEST(Precision, Bf16StorageKeepsSmallUpdatesOnAverage) {
  constexpr int kCount = 4096;
  const Parameters parameters;
  TrainingStep train(Scaled{{parameters.root(), kCount, 1, {Init::ones(), false}}}, SGD{1e-4},
                     on_cpu("bf16-true"));
  const std::vector<Example> batch{{.values = {{"x", std::vector(kCount, 1.F)}}}};
  for (int step = 0; step < 100; ++step) train(batch);
  const Array weights = parameters.get("weight");
  EXPECT_EQ(weights, weights.cast(DType::bf16).cast(DType::f32));
  double total = 0;
  for (const float weight : weights.values<float>()) total += weight;
  EXPECT_NEAR(total / kCount, 0.99, 4e-4);
}

// Under CTest each test has a process of its own, so the first run here is that of a fresh process.
TEST(Precision, OneRunLeavesNothingForTheNextOrForItsNeighbour) {
  const auto variable = environment_variable("XLA_USE_BF16");
  const NamedArrays fresh = weights_after_training("32");
  const NamedArrays rounded = weights_after_training("bf16-true");
  EXPECT_FALSE(rounded == fresh);
  EXPECT_TRUE(weights_after_training("32") == fresh);

  auto beside = std::async(std::launch::async, weights_after_training, "bf16-true");
  EXPECT_TRUE(weights_after_training("32") == fresh);
  EXPECT_TRUE(beside.get() == rounded);
  EXPECT_EQ(environment_variable("XLA_USE_BF16"), variable);
}

TEST(Precision, AutoFollowsTheHardwareAndXlaUseBf16) {
  const auto chosen = [](std::string_view asked, AcceleratorKind kind, bool bf16) {
    return train::choose_precision(precision_named(asked), kind, bf16).precision->name();
  };
  EXPECT_EQ(chosen("auto", AcceleratorKind::gpu, false), "32");
  EXPECT_EQ(chosen("auto", AcceleratorKind::tpu, true), "bf16-mixed");
  const ScopedEnvironment variable("XLA_USE_BF16", "1");
  EXPECT_EQ(chosen("auto", AcceleratorKind::tpu, true), "bf16-true");
  EXPECT_EQ(chosen("32", AcceleratorKind::tpu, true), "32");
  EXPECT_EQ(chosen("auto", AcceleratorKind::gpu, true), "bf16-mixed");
  EXPECT_THAT(error_from<InputError>([] { precision_named("16"); }), HasSubstr("use auto, 32, bf16-mixed"));
}

/// Computes 2021 less the year.
struct Age {
  explicit Age(Parameters& parameters) : layer(parameters.root() / "age", 1, 1) {
    parameters.set("age.weight", Array(std::vector{-1.0F}, {1, 1}));
    parameters.set("age.bias", std::vector{2021.0F});
  }

  Tensor forward(Step& /*step*/, const Batch& batch) const {
    return layer(relu(expand_dims(batch["year"], 1)));
  }
  Loss loss(Step& step, const Batch& batch) const { return mean(forward(step, batch)); }

  Linear layer;
};

const std::vector<Example> kBirthYears{{.values = {{"year", 1997}}}, {.values = {{"year", 2003}}}};

TEST(Precision, TheDefaultDoesNotRoundTheDatasNumbers) {
  Parameters parameters;
  const Age model(parameters);
  const RunOptions run = on_cpu("auto");
  const Predictor predict(model, run);
  EXPECT_EQ(predict(kBirthYears[1])[0].item(), 18);
  EXPECT_EQ(predict.info().precision, "32");
  EXPECT_EQ(Predictor(model, on_cpu("bf16-mixed"))(kBirthYears[1])[0].item(), 21);

  TrainingStep train(model, SGD{0}, run);
  train({&kBirthYears[1], 1});
  EXPECT_EQ(train.metrics().at("loss"), 18);
  train.close();
  const Trainer trainer({.accelerator = run.accelerator});
  const ExampleList data({kBirthYears[1]});
  const Result result = trainer.fit(model, SGD{0}, data);
  EXPECT_EQ(result.metrics.at("loss"), 18);
  EXPECT_THAT(
      result.info.description,
      ::testing::EndsWith(cpu::computes_in_bf16() ? "precision 32 because bf16 would round the field \"year\""
                                                  : "precision 32"));
  EXPECT_EQ(trainer.test(model, data).metrics.at("loss"), 18);
  EXPECT_EQ(plan_training(model, SGD{}, kBirthYears[0], 2, {.run = run}).run.precision, "32");
}

TEST(Precision, AModelOfIdsKeepsTheHardwaresDefault) {
  TrainingStep train(Encoder{Parameters().root()}, SGD{}, on_cpu("auto"));
  train(sentences(1, 2));
  EXPECT_EQ(train.info().precision, cpu::computes_in_bf16() ? "bf16-mixed" : "32");
}

TEST(Precision, InspectingUsesThatOfTheRun) {
  Parameters parameters;
  const Age model(parameters);
  const auto second_age = [&](const InspectOptions& options) {
    return inspect_model(model, kBirthYears, options).values.at("age").at(1);
  };
  EXPECT_EQ(second_age({}), 18);
  TrainingStep train(model, SGD{0}, on_cpu("bf16-mixed"));
  train(kBirthYears);
  EXPECT_EQ(second_age({}), 21);
  EXPECT_EQ(second_age({.precision = precision_named("32")}), 18);
}

/// Notes its calls, and throws from the one that is named.
struct Noting : Precision {
  explicit Noting(std::string failing = "") : Precision("noting", {}), failing(std::move(failing)) {}

  void note(const std::string& event) {
    events.push_back(event);
    if (event == failing) throw Error(event + " failed");
  }
  void setup() override { note("setup"); }
  void teardown() override { note("teardown"); }

  std::string failing;
  Events events;
};

class Lifecycle : public ::testing::Test {
 protected:
  RunOptions run_with(const std::string& failing = "") {
    plugin_ = std::make_shared<Noting>(failing);
    return {.accelerator = on_cpu().accelerator, .precision = plugin_};
  }

  Parameters parameters_;
  Encoder model_{parameters_.root()};
  std::shared_ptr<Noting> plugin_;
};

TEST_F(Lifecycle, APrecisionLastsExactlyOneRun) {
  {
    TrainingStep train(model_, SGD{}, run_with());
    train(sentences(1, 2));
    EXPECT_EQ(train.info().precision, "noting");
    EXPECT_THAT(plugin_->events, ElementsAre("setup"));
  }
  EXPECT_THAT(plugin_->events, ElementsAre("setup", "teardown"));
  {
    Predictor predict(model_, run_with("teardown"));
    EXPECT_EQ(error_from([&] { predict.close(); }), "teardown failed");
    EXPECT_THAT(error_from([&] { predict(sentences(1, 1)); }), HasSubstr("is closed"));
  }
  EXPECT_THAT(plugin_->events, ElementsAre("setup", "teardown"));
}

TEST_F(Lifecycle, OnlyWhatWasSetUpIsTornDown) {
  EXPECT_EQ(error_from([&] { Predictor(model_, run_with("setup")); }), "setup failed");
  EXPECT_THAT(plugin_->events, ElementsAre("setup"));
  EXPECT_THAT(error_from([&] { TrainingStep(model_, SGD{}, run_with("teardown"), {.accumulate = 0}); }),
              HasSubstr("`update.accumulate`"));
  EXPECT_THAT(plugin_->events, ElementsAre("setup", "teardown"));
}

TEST_F(Lifecycle, TeardownRunsInReverseAndTheFirstErrorWins) {
  for (const bool run_failed : {false, true}) {
    train::RunResources session(run_with("teardown"), model_, SGD{}, {});
    for (const char* name : {"first", "second"}) {
      session.at_close([&, name] {
        plugin_->note(name);
        throw Error(name);
      });
    }
    EXPECT_EQ(
        error_from([&] { session.close(run_failed ? std::make_exception_ptr(Error("run")) : nullptr); }),
        run_failed ? "run" : "second");
    session.close();
    EXPECT_THAT(plugin_->events, ElementsAre("setup", "second", "first", "teardown"));
  }
}

TEST(Precision, Int8DoesNotTrain) {
  EXPECT_THAT(error_from<InputError>([] { weights_after_training("int8"); }), HasSubstr("cannot train"));
}

}  // namespace
}  // namespace levin::testing
