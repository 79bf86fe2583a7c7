#include "levin/plan.hpp"
#include "levin/sampling.hpp"
#include "train/step_support.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

struct Network {
  Scope scope;
  Linear hidden{scope / "hidden", 1, 16};
  Linear head{scope / "head", 16, 1};

  Tensor operator()(const Tensor& x) const { return head(leaky_relu(hidden(x), 0.2)); }
};

struct Gan {
  Scope scope;
  std::string own_loss;  // The one that `loss` returns, for a run with one optimizer.
  Network generator{scope / "generator"};
  Network discriminator{scope / "discriminator"};

  Tensor forward(Step& step, const Batch& batch) const {
    return generator(normal_like(batch.zeros({1}), step.seed(scope / "noise")));
  }

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor fake = forward(step, batch);
    const Tensor on_fake = discriminator(fake);
    const Loss to_detect = mean(softplus(-discriminator(batch["x"]))) + mean(softplus(on_fake));
    const Loss to_fool = mean(softplus(-on_fake));
    step.log("detect", to_detect);
    step.log("fool", to_fool);
    step.log("mean", mean(fake));
    if (own_loss.empty()) return to_detect + to_fool;
    return own_loss == "detect" ? to_detect : to_fool;
  }
};

// Evenly spread from 2.5 to 5.5.
std::vector<Example> around_four(int count) {
  std::vector<Example> examples(count);
  for (int i = 0; i < count; ++i)
    examples[i].values["x"] =
        std::vector{2.5F + 3 * (static_cast<float>(i) + 0.5F) / static_cast<float>(count)};
  return examples;
}

Optimizer in_turn(const Optimizer& first, const Optimizer& second) {
  return combine_optimizers({{"discriminator", first, "detect"}, {"generator", second, "fool"}});
}

constexpr Adam kAdam{.learning_rate = 3e-3, .beta1 = 0.5};

NamedArrays after_three_steps(const Optimizer& optimizer, const RunOptions& run = on_cpu(),
                              const UpdateOptions& update = {}) {
  const Parameters parameters;
  TrainingStep step(Gan{parameters.root()}, optimizer, run, update);
  for (int done = 0; done < 3; ++done) step(around_four(7));
  step.close();
  return parameters.get_all();
}

class OnBothBackEnds : public ::testing::TestWithParam<AcceleratorKind> {
 protected:
  Accelerator accelerator{.kind = GetParam(), .threads = 1};
};

INSTANTIATE_TEST_SUITE_P(CpuAndXla, OnBothBackEnds,
                         ::testing::Values(AcceleratorKind::cpu, AcceleratorKind::xla_cpu));

TEST_P(OnBothBackEnds, AGanReachesItsTargetsMeanAndResumesToTheSameBytes) {
  const TempDir dir;
  const ExampleList data(around_four(1024));
  TrainerOptions options{.max_steps = 1200,
                         .batch_size = 64,
                         .schedule = linear_schedule(),
                         .accelerator = accelerator,
                         .log_every = 400};
  const Parameters unbroken;
  Trainer(options).fit(Gan{unbroken.root()}, in_turn(kAdam, kAdam), data);
  EXPECT_NEAR(Trainer(options).test(Gan{unbroken.root()}, data).metrics.at("mean"), 4, 0.15);

  options.output = dir.path();
  options.callbacks = {interrupt_at(333)};
  EXPECT_EQ(Trainer(options).fit(Gan{Parameters().root()}, in_turn(kAdam, kAdam), data).step, 333);
  const Parameters resumed;
  EXPECT_EQ(Trainer(options).fit(Gan{resumed.root()}, in_turn(kAdam, kAdam), data).status, Status::finished);
  EXPECT_EQ(resumed.get_all(), unbroken.get_all());
}

// Two runs on one `Parameters` each see what the other has just done.
TEST_P(OnBothBackEnds, TurnsAreWhatTwoTrainingStepsDo) {
  const RunOptions run{.accelerator = accelerator, .precision = precision_named("32")};
  const SGD slow{.learning_rate = 0.05, .momentum = 0.5};
  const Adam fast{.learning_rate = 0.1, .epsilon = 1e-3};
  const Parameters parameters;
  TrainingStep detect(Gan{parameters.root(), "detect"}, slow, run,
                      {.clip_norm = 0.5, .freeze = {"generator"}});
  TrainingStep fool(Gan{parameters.root(), "fool"}, fast, run,
                    {.clip_norm = 0.5, .freeze = {"discriminator"}});
  for (int done = 0; done < 3; ++done) {
    detect(around_four(7));
    fool(around_four(7));
  }
  EXPECT_LT(largest_difference(after_three_steps(in_turn(slow, fast), run, {.clip_norm = 0.5}),
                               parameters.get_all()),
            1e-5);
}

TEST(SeveralOptimizers, GiveTheSameInPartsAndOnSeveralDevices) {
  const Optimizer optimizer = in_turn(SGD{.learning_rate = 0.1, .momentum = 0.9}, SGD{.learning_rate = 0.05});
  const NamedArrays expected = after_three_steps(optimizer, on_cpu(), {.average_weights = 0.5});
  EXPECT_GT(largest_difference(after_three_steps(optimizer), expected), 1e-3);
  EXPECT_LT(
      largest_difference(after_three_steps(optimizer, on_cpu(),
                                           {.accumulate = 3, .recompute = true, .average_weights = 0.5}),
                         expected),
      1e-5);
  const RunOptions sharded{
      .accelerator = {.kind = AcceleratorKind::xla_cpu, .devices = 2, .strategy = Strategy::fully_sharded},
      .precision = precision_named("32")};
  EXPECT_LT(largest_difference(after_three_steps(optimizer, sharded, {.average_weights = 0.5}), expected),
            1e-5);
}

TEST(SeveralOptimizers, OfOneLossUpdateTogether) {
  const Optimizer two =
      combine_optimizers({{"*.head", SGD{.learning_rate = 0.01}}, {"*", SGD{.learning_rate = 0.1}}});
  const NamedArrays by_groups =
      after_three_steps(SGD{.learning_rate = 0.1}, on_cpu(), {.groups = {{"*.head", 0.1}}});
  EXPECT_LT(largest_difference(after_three_steps(two), by_groups), 1e-6);
}

TEST(SeveralOptimizers, ReportTheFiguresFromBeforeTheStepAndPlanAllTurns) {
  const Parameters parameters;
  const Gan gan{parameters.root()};
  const auto first_figures = [&](const Optimizer& optimizer) {
    TrainingStep step(Gan{Parameters().root()}, optimizer, on_cpu());
    step(around_four(7));
    MetricValues metrics = step.metrics();
    metrics.erase("gradient_norm");
    return metrics;
  };
  EXPECT_EQ(first_figures(in_turn(kAdam, kAdam)), first_figures(kAdam));
  const Plan plan = plan_training(gan, in_turn(kAdam, kAdam), around_four(1)[0], 8, {.run = on_cpu()});
  EXPECT_EQ(plan.trained_parameters, parameters.count());
}

TEST(SeveralOptimizers, UpdateRunningStatisticsOnceInAStep) {
  struct Normalized {
    Scope scope;
    BatchNorm norm{scope / "generator", 1};
    Linear head{scope / "discriminator", 1, 1};

    Loss loss(Step& step, const Batch& batch) const {
      const Tensor y = head(norm(step, batch["x"]));
      step.log("detect", mean(square(y)));
      step.log("fool", mean(square(y - 1.0)));
      return mean(y);
    }
  };
  const Parameters parameters;
  TrainingStep step(Normalized{parameters.root()}, in_turn(SGD{}, SGD{}), on_cpu());
  step(around_four(7));
  EXPECT_NEAR(parameters.get("generator.running_mean").item(), 0.4, 1e-6);
  EXPECT_NE(parameters.get("generator.bias").item(), 0);
}

TEST(SeveralOptimizers, MistakesAreRefusedByName) {
  const auto refusal = [](std::vector<OptimizerPart> parts) {
    return error_from<InputError>([&] { after_three_steps(combine_optimizers(parts)); });
  };
  EXPECT_THAT(refusal({{"discriminator", kAdam, "detect"}}),
              HasSubstr("no optimizer's pattern matches the parameter generator."));
  EXPECT_THAT(refusal({{"*", kAdam, "detetc"}}), HasSubstr("is to lower \"detetc\""));
  EXPECT_THAT(refusal({{"critic", kAdam}, {"*", kAdam}}), HasSubstr("the optimizer's pattern \"critic\""));
  EXPECT_THAT(refusal({{"generator", kAdam}, {"*", kAdam, "mean"}}),
              HasSubstr("\"mean\" depends on no parameter"));
  EXPECT_THAT(refusal({{"*", in_turn(kAdam, kAdam)}}), HasSubstr("is itself a combination"));
  EXPECT_THAT(error_from<InputError>([] {
                Trainer({.find_rate = true})
                    .fit(Gan{Parameters().root()}, in_turn(kAdam, kAdam), ExampleList(around_four(4)));
              }),
              HasSubstr("`find_rate`"));
}

}  // namespace
}  // namespace levin::testing
