#include <sys/resource.h>

#include <algorithm>
#include <cmath>

#include "levin/environment.hpp"
#include "support/machines.hpp"
#include "train/loop/batches.hpp"
#include "train/loop/monitor.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;
using Events = std::vector<std::string>;

const Accelerator kOneThread{.kind = AcceleratorKind::cpu, .threads = 1};

// The steps at which a hook is called.
std::vector<std::int64_t> steps_of(PointJob& job, const std::string& hook) {
  std::vector<std::int64_t> steps;
  job.fit({std::make_shared<Spy>([&](const std::string& name, Run& run) {
    if (name == hook) steps.push_back(run.state().step);
  })});
  return steps;
}

// Example `i` holds `values[i]`, and `i` itself.
ExampleList numbers(const std::vector<float>& values) {
  std::vector<Example> examples;
  examples.reserve(values.size());
  for (const float value : values) {
    examples.push_back({.values = {{"x", value}, {"index", static_cast<std::int32_t>(examples.size())}}});
  }
  return ExampleList(std::move(examples));
}

// Under SGD at rate 1, the weight goes down by the mean of each batch.
struct Slope {
  Scope scope;
  Tensor weight = scope.parameter("weight", {1}, Init::zeros());

  Tensor forward(Step& /*step*/, const Batch& batch) const { return batch["x"] + weight; }
  Loss loss(Step& step, const Batch& batch) const {
    step.log("positive", mean(batch["x"] > 0));
    return mean(weight * batch["x"]);
  }
};

TEST(Trainer, LearnsAndLeavesTheWeightsInTheModel) {
  Parameters parameters;
  const PointClassifier model{parameters.root()};
  const Trainer trainer({.max_epochs = 10, .accelerator = kOneThread});
  const Result result = trainer.fit(model, AdamW{.learning_rate = 0.05}, Points(256), Points(100, 2));
  EXPECT_EQ(result.status, Status::finished);
  EXPECT_EQ(result.step, 80);
  EXPECT_THAT(result.metrics,
              ElementsAre(Key("accuracy"), Key("loss"), Key("val_accuracy"), Key("val_loss")));
  EXPECT_GT(result.metrics.at("val_accuracy"), 0.93);
  EXPECT_NEAR(result.speed.examples_per_second * result.speed.step_seconds, 32, 1e-6);
  EXPECT_EQ(trainer.test(model, Points(100, 2)).metrics.at("loss"), result.metrics.at("val_loss"));
}

TEST(Trainer, CallsHooksInOrder) {
  const TempDir dir;
  PointJob job(dir.path());
  job.options.max_steps = 2;
  Events events;
  job.fit(
      {std::make_shared<Spy>([&](const std::string& hook, levin::Run& /*run*/) { events.push_back(hook); })});
  EXPECT_THAT(events, ElementsAre("setup", "start", "epoch_start", "step_start", "step_end", "step_start",
                                  "step_end", "validation_start", "evaluation_batch", "evaluation_batch",
                                  "validation_end", "log", "epoch_end", "checkpoint", "end", "teardown"));
}

TEST(Trainer, KeepsToItsLimitsAndIntervals) {
  PointJob job;
  EXPECT_THAT(steps_of(job, "validation_end"), ElementsAre(3, 6, 9));
  EXPECT_THAT(steps_of(job, "log"), ElementsAre(2, 3, 4, 6, 8, 9));
  job.options.validate_every = 4;
  EXPECT_THAT(steps_of(job, "validation_end"), ElementsAre(4, 8, 9));
  job.options.limit_evaluation_batches = 1;
  EXPECT_THAT(steps_of(job, "evaluation_batch"), ElementsAre(4, 8, 9));
  job.options.max_steps = 7;
  EXPECT_THAT(steps_of(job, "epoch_end"), ElementsAre(3, 6, 7));
  job.options.drop_last = true;
  EXPECT_THAT(steps_of(job, "epoch_end"), ElementsAre(2, 4, 6));
  job.options.limit_train_batches = 1;
  EXPECT_THAT(steps_of(job, "epoch_start"), ElementsAre(0, 1, 2));
}

TEST(Trainer, TrialRunTakesOneBatchAndWritesNothing) {
  const TempDir dir;
  PointJob job(dir / "run");
  job.options.trial_run = true;
  EXPECT_THAT(steps_of(job, "evaluation_batch"), ElementsAre(1));
  EXPECT_TRUE(std::filesystem::is_empty(dir.path()));
}

TEST(Trainer, AppliesScheduleClippingAndGroups) {
  Parameters parameters;
  Trainer(
      {.batch_size = 1,
       .shuffle = false,
       .schedule = [](std::int64_t done, std::int64_t total) { return static_cast<double>(total - done); },
       .update = {.clip_value = 4, .groups = {{"weight", 0.5}}},
       .accelerator = kOneThread})
      .fit(Slope{parameters.root()}, SGD{.learning_rate = 1}, numbers({1, 2, 100}));
  EXPECT_EQ(parameters.get("weight").item(), -0.5 * (3 * 1 + 2 * 2 + 1 * 4));
}

TEST(Trainer, RefusesWrongOptionsAndDataBeforeTheFirstStep) {
  EXPECT_THAT(error_from<InputError>([] { Trainer({.batch_size = 0}); }),
              HasSubstr("batch_size must be at least 1"));
  EXPECT_THAT(error_from<InputError>([] { Trainer({.restore_best = true}); }), HasSubstr("needs a monitor"));
  PointJob job;
  job.options.monitor = {"val_f1"};
  EXPECT_THAT(job.error({crash_at(1)}), AllOf(HasSubstr("val_f1"), HasSubstr("val_accuracy, val_loss")));
  job.train = Points(0);
  EXPECT_THAT(job.error(), HasSubstr("training data has no examples"));
}

TEST(Trainer, PassesOnAnErrorOfTheDatasetAtItsOwnStep) {
  struct Faulty : Points {
    using Points::Points;
    Example get(std::int64_t index, const Pass& pass) const override {
      return index == 3 ? throw std::out_of_range("bad row") : Points::get(index, pass);
    }
  };
  Parameters parameters;
  std::int64_t failed_after = 0;
  const auto spy = std::make_shared<Spy>([&](const std::string& hook, levin::Run& run) {
    if (hook == "exception") failed_after = run.state().step;
  });
  const Trainer trainer({.batch_size = 1, .shuffle = false, .accelerator = kOneThread, .callbacks = {spy}});
  EXPECT_THROW(trainer.fit(PointClassifier{parameters.root()}, SGD{}, Faulty(8)), std::out_of_range);
  EXPECT_EQ(failed_after, 3);
}

TEST(DataOrder, EachEpochIsAnotherPermutationThatTheSeedDecides) {
  const ExampleList data = numbers(std::vector<float>(23));
  const auto order = [&](std::uint64_t seed, std::int64_t epoch) {
    const auto batches = train::Batches::for_training(data, {.batch_size = 5, .seed = seed});
    std::vector<double> indices;
    for (std::int64_t i = 0; i < batches.per_epoch(); ++i) {
      for (const Example& example : batches.at(epoch * 5 + i, std::vector(5, true)))
        indices.push_back(example.values.at("index").item());
    }
    return indices;
  };
  const auto first = order(1, 0);
  EXPECT_EQ(first.size(), 23);
  EXPECT_EQ(std::set(first.begin(), first.end()).size(), 23);
  EXPECT_EQ(order(1, 0), first);
  EXPECT_NE(order(1, 1), first);
  EXPECT_NE(order(2, 0), first);
  EXPECT_TRUE(std::ranges::is_permutation(order(1, 1), first));
}

TEST(Evaluation, CountsEachExampleOnceAndPredictsInOrder) {
  const std::vector<float> values{1, 2, -3, 4, 5, -6, 7};
  for (const std::int64_t batch_size : {1, 2, 7, 50}) {
    Parameters parameters;
    const Slope model{parameters.root()};
    const Trainer trainer({.batch_size = batch_size, .accelerator = kOneThread});
    const Result result = trainer.validate(model, numbers(values));
    EXPECT_EQ(result.examples, 7);
    EXPECT_DOUBLE_EQ(result.metrics.at("positive"), 5.0 / 7);

    std::vector<float> predicted;
    trainer.predict(model, numbers(values), [&](std::int64_t index, const Prediction& prediction) {
      EXPECT_EQ(index, std::ssize(predicted));
      predicted.push_back(static_cast<float>(prediction.at(0).item()));
    });
    EXPECT_EQ(predicted, values);
  }
}

TEST(Evaluation, MemoryDoesNotGrowWithTheData) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the address sanitizer holds on to freed memory";
#endif
  struct Sequences : Points {
    using Points::Points;
    Example get(std::int64_t /*index*/, const Pass& /*pass*/) const override {
      return {.tokens = {{"x", Array(DType::f32, {16, 256})}}};
    }
  };
  const auto peak_kib_after = [](std::int64_t count) {
    Parameters parameters;
    const Trainer trainer({.batch_size = 10, .accelerator = kOneThread});
    EXPECT_EQ(trainer.validate(Slope{parameters.root()}, Sequences(count)).examples, count);
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  // The larger data takes 160 MiB, and a batch 160 KiB.
  const auto small = peak_kib_after(100);
  EXPECT_LT(peak_kib_after(10'000) - small, 2048);
}

class NonFinite : public ::testing::Test {
 protected:
  Result fit() {
    const Trainer trainer(options);
    return trainer.fit(Slope{parameters.root()}, SGD{.learning_rate = 1},
                       numbers({1, 2, 4, std::nanf(""), 8, 16}));
  }

  TempDir dir;
  Parameters parameters;
  TrainerOptions options{.batch_size = 1,
                         .shuffle = false,
                         .accelerator = kOneThread,
                         .output = dir.path(),
                         .checkpoints = {.every_steps = 1}};
};

TEST_F(NonFinite, LossStopsTheRunAndTheLastGoodCheckpointStays) {
  EXPECT_THAT(error_from([&] { fit(); }), HasSubstr("not finite at step 4"));
  EXPECT_EQ(parameters.get("weight").item(), -7);
  EXPECT_THAT(names_in(dir / "checkpoints"), ElementsAre("step-00000002", "step-00000003"));
  parameters.set("weight", std::vector{0.0F});
  parameters.load(latest_weights(dir.path()).value());
  EXPECT_EQ(parameters.get("weight").item(), -7);
}

TEST_F(NonFinite, StepIsOnlySkippedIfAskedFor) {
  std::ostringstream printed;
  options.stop_on_non_finite = false;
  options.callbacks = {show_progress(printed)};
  EXPECT_EQ(fit().status, Status::finished);
  EXPECT_EQ(parameters.get("weight").item(), -31);
  EXPECT_THAT(printed.str(), HasSubstr("not finite at step 4"));
}

// The validation loss after step `n` is `scores[n - 1]`: each step moves the weight from one score to the
// next.
class Scores : public ::testing::Test {
 protected:
  Result fit(const std::vector<float>& scores, std::vector<std::shared_ptr<Callback>> callbacks) {
    std::vector<float> moves(scores.size());
    for (std::size_t i = 0; i < scores.size(); ++i) moves[i] = (i == 0 ? 0 : scores[i - 1]) - scores[i];
    parameters = Parameters();
    options.callbacks = std::move(callbacks);
    return Trainer(options).fit(Slope{parameters.root()}, SGD{.learning_rate = 1}, numbers(moves),
                                numbers({1}));
  }

  TempDir dir;
  Parameters parameters;
  TrainerOptions options{.batch_size = 1,
                         .shuffle = false,
                         .accelerator = kOneThread,
                         .validate_every = 1,
                         .monitor = Monitor{}};
};

TEST_F(Scores, PatienceSurvivesAResumeInEitherOrderOfCallbacks) {
  const std::vector<float> scores{5, 4, 6, 7, 8, 1, 1};
  for (const bool stopper_first : {true, false}) {
    options.output = dir / std::to_string(static_cast<int>(stopper_first));
    const auto callbacks = [&] {
      std::vector list{stop_early({.patience = 3}), at("validation_end", 3, [](levin::Run& run) {
                         run.request_checkpoint();
                         run.request_stop(Status::interrupted);
                       })};
      if (!stopper_first) std::ranges::reverse(list);
      return list;
    };
    EXPECT_EQ(fit(scores, callbacks()).step, 3);
    for (int call = 0; call < 2; ++call) {
      const Result result = fit(scores, callbacks());
      EXPECT_EQ(result.status, Status::early_stopped);
      EXPECT_EQ(result.step, 5);
      EXPECT_EQ(result.best.value().value, 4);
      EXPECT_EQ(result.best.value().step, 2);
    }
  }
}

TEST_F(Scores, EarlyStoppingHeedsGoalAndMarginAndForgetsAnEarlierRun) {
  const auto stopper = stop_early({.monitor = {"val_loss", Goal::maximize}, .patience = 2, .min_delta = 1});
  EXPECT_EQ(fit({1, 3, 3.5, 4, 9, 9}, {stopper}).step, 4);
  EXPECT_EQ(fit({1, 3, 3.5, 5, 5, 5, 9}, {stopper}).step, 6);
}

TEST_F(Scores, TheBestWeightsAreRestoredWithOrWithoutAFolder) {
  const std::vector<float> scores{5, 4, 6, 7, 8};
  const auto expect_best = [&](const Result& result) {
    EXPECT_EQ(result.metrics.at("val_loss"), 4);
    EXPECT_EQ(parameters.get("weight").item(), 4);
  };
  options.restore_best = true;
  expect_best(fit(scores, {}));

  options.output = dir.path();
  options.checkpoints = {.every_steps = 1, .keep = 1};
  fit(scores, {interrupt_at(3, "log")});
  EXPECT_EQ(parameters.get("weight").item(), 6);
  expect_best(fit(scores, {}));
  EXPECT_THAT(names_in(dir / "checkpoints"), ElementsAre("step-00000002", "step-00000005"));
  expect_best(fit(scores, {}));

  dir.write("checkpoints/step-00000002/state.json", "");
  EXPECT_THAT(error_from<InputError>([&] { fit(scores, {}); }),
              AllOf(HasSubstr("step-00000002 is damaged"), HasSubstr("It had the best weights")));
}

TEST(Monitor, TakesItsGoalFromTheMetricsNameOrIsRefused) {
  const auto best_accuracy = [](Goal goal) {
    PointJob job;
    job.validation = Points(200, 2);
    job.options.validate_every = 1;
    job.options.monitor = {"val_accuracy", goal};
    job.options.restore_best = true;
    return job.fit().metrics.at("val_accuracy");
  };
  EXPECT_EQ(best_accuracy(Monitor().goal), best_accuracy(Goal::maximize));
  EXPECT_GT(best_accuracy(Monitor().goal), best_accuracy(Goal::minimize));
  for (const char* name : {"val_news_macro_F1", "val_top5_acc", "val_recall@10"})
    EXPECT_EQ(train::goal_of({name}), Goal::maximize) << name;
  for (const char* name : {"val_dice_loss", "val_error_rate", "val_rmse"})
    EXPECT_EQ(train::goal_of({name}), Goal::minimize) << name;
  EXPECT_THAT(error_from<InputError>([] { Trainer({.monitor = Monitor{"val_gap"}}); }),
              HasSubstr("Goal::maximize"));
  EXPECT_THAT(error_from<InputError>([] { stop_early({.monitor = {"val_gap"}}); }),
              HasSubstr("Goal::maximize"));
}

TEST(Trainer, RefusesACallbackThatHasNoValidationToWatch) {
  for (const auto& callback : {stop_early({}), lower_rate_on_plateau({})}) {
    const Trainer trainer({.accelerator = kOneThread, .callbacks = {callback}});
    EXPECT_THAT(
        error_from<InputError>([&] { trainer.fit(PointClassifier{Parameters().root()}, SGD{}, Points(4)); }),
        HasSubstr("there is no validation data"));
  }
}

TEST(Trainer, PredictsAllRowsWhateverTheLimitOnEvaluation) {
  std::int64_t rows = 0;
  Trainer({.batch_size = 2, .accelerator = kOneThread, .limit_evaluation_batches = 1})
      .predict(PointClassifier{Parameters().root()}, Points(7),
               [&](std::int64_t, const Prediction&) { ++rows; });
  EXPECT_EQ(rows, 7);
}

TEST(Warnings, ReachStandardErrorUnlessACallbackOrASinkTakesThem) {
  StagedMachine machine;
  machine.add_gpus(1);
  const ScopedEnvironment root("LEVIN_SYSROOT", machine.path());
  const PointClassifier model{Parameters().root()};
  const auto standard_error_of = [](const std::function<void()>& work) {
    ::testing::internal::CaptureStderr();
    work();
    return ::testing::internal::GetCapturedStderr();
  };
  const auto fit_with = [&](const TrainerOptions& options) {
    return standard_error_of([&] { Trainer(options).fit(model, SGD{}, Points(4)); });
  };
  const auto of_the_gpu = AllOf(HasSubstr("GPU"), HasSubstr("plugin"));
  EXPECT_THAT(fit_with({.callbacks = {interrupt_at(9)}}), of_the_gpu);
  EXPECT_THAT(standard_error_of([&] { Predictor(model, {}).close(); }), of_the_gpu);

  std::ostringstream printed;
  EXPECT_EQ(fit_with({.callbacks = {show_progress(printed)}}), "");
  EXPECT_THAT(printed.str(), of_the_gpu);
  std::string kept;
  EXPECT_EQ(fit_with({.on_warning = [&](const std::string& warning) { kept += warning; }}), "");
  EXPECT_THAT(kept, of_the_gpu);
}

}  // namespace
}  // namespace levin::testing
