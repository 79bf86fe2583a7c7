#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <future>

#include "devices/devices.hpp"
#include "levin/environment.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "train/step/compiled_model.hpp"
#include "train/step_support.hpp"

namespace levin::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using train::CompiledModel;

struct Trained {
  MetricValues metrics;
  NamedArrays weights;
};

/// At this rate, a weight changes by its gradient.
constexpr SGD kPlainDescent{.learning_rate = 1};

Trained one_step(std::span<const Example> batch, int accumulate, double dropout,
                 const RunOptions& run = on_cpu()) {
  const Parameters parameters;
  TrainingStep train(Encoder{parameters.root(), dropout}, kPlainDescent, run, {.accumulate = accumulate});
  train(batch);
  return {train.metrics(), parameters.get_all()};
}

void expect_same(const Trained& a, const Trained& b) {
  for (const auto& [name, value] : a.metrics) EXPECT_NEAR(value, b.metrics.at(name), 1e-5) << name;
  EXPECT_LT(largest_difference(a.weights, b.weights), 2e-6);
}

TEST(Step, DividesEachTermByItsOwnWeight) {
  const std::vector batch{sentence(1, 12, 1), sentence(2, 12, 9)};
  const MetricValues one = one_step({batch.data(), 1}, 1, 0).metrics;
  const MetricValues nine = one_step({&batch[1], 1}, 1, 0).metrics;
  const Trained both = one_step(batch, 1, 0);
  const double words = (one.at("word_loss") + 9 * nine.at("word_loss")) / 10;
  const double sentences = (one.at("sentence_loss") + nine.at("sentence_loss")) / 2;
  EXPECT_NEAR(both.metrics.at("word_loss"), words, 1e-5);
  EXPECT_NEAR(both.metrics.at("loss"), words + sentences, 1e-5);
  expect_same(both, one_step(batch, 2, 0));
}

TEST(Step, ABatchWithoutTargetsGivesAZeroTerm) {
  const std::vector batch{sentence(1, 1, 0), sentence(2, 6, 0)};
  for (const int accumulate : {1, 2}) {
    const MetricValues metrics = one_step(batch, accumulate, 0.2).metrics;
    EXPECT_EQ(metrics.at("word_loss"), 0);
    EXPECT_EQ(metrics.at("loss"), metrics.at("sentence_loss"));
    EXPECT_TRUE(std::isnormal(metrics.at("gradient_norm")));
  }
}

TEST(Step, PackingAndAccumulationChangeNothingWithDropoutOn) {
  const std::vector<Example> batch = sentences(1, 10, 128);
  const auto three_steps = [&](bool tight, int accumulate) {
    const Parameters parameters;
    WatchedBackend backend(tight);
    CompiledModel runner(backend, Encoder{parameters.root()},
                         {.optimizer = kPlainDescent, .update = {accumulate}});
    MetricValues metrics;
    for (int step = 1; step <= 3; ++step)
      metrics = runner.train(runner.prepare(batch), step, 0.2).fetch().metrics;
    return Trained{metrics, parameters.get_all()};
  };
  const Trained whole = three_steps(true, 1);
  expect_same(whole, three_steps(false, 1));
  expect_same(whole, three_steps(true, 4));
  expect_same(whole, three_steps(true, 10));
  expect_same(whole, three_steps(false, 3));
}

TEST(Step, DropoutFollowsSeedAndStep) {
  const auto losses = [](std::uint64_t seed) {
    const Parameters parameters;
    RunOptions run = on_cpu();
    run.seed = seed;
    TrainingStep train(Encoder{parameters.root()}, SGD{.learning_rate = 0}, run);
    std::vector<double> values{train.evaluate(sentences(1, 3)).at("loss")};
    for (int step = 0; step < 2; ++step) {
      train(sentences(1, 3));
      values.push_back(train.metrics().at("loss"));
    }
    return values;
  };
  const std::vector<double> first = losses(1);
  const std::vector<double> other = losses(2);
  EXPECT_EQ(first, losses(1));
  EXPECT_NE(first[1], first[2]);
  EXPECT_NE(first[1], other[1]);
  EXPECT_EQ(first[0], other[0]) << "an evaluation has no dropout";
}

TEST(Step, CompilesFewProgramsAndNeverWaits) {
  const Parameters parameters;
  WatchedBackend backend(false);
  CompiledModel runner(backend, Encoder{parameters.root()}, {.optimizer = AdamW{}});
  for (int step = 1; step <= 30; ++step) {
    runner.train(runner.prepare(sentences(step, step == 30 ? 3 : 8, 128)), step, 1e-3 / step);
  }
  EXPECT_LE(runner.compiles(), 10);
  EXPECT_EQ(backend.runs.size(), 30) << "a step is one program";
  EXPECT_EQ(backend.downloads, 0);
}

TEST(Step, AccumulationNeedsLessMemory) {
  const auto peak_bytes = [](int accumulate) {
    const Parameters parameters;
    WatchedBackend backend;
    CompiledModel runner(backend, Encoder{parameters.root()}, {.optimizer = AdamW{}, .update = {accumulate}});
    runner.train(runner.prepare(std::vector(16, sentence(1, 128, 19))), 1, 1e-3);
    std::int64_t peak = 0;
    for (const auto& run : backend.runs) peak = std::max(peak, run.memory.inputs + run.memory.temporary);
    return peak;
  };
  EXPECT_LT(peak_bytes(4), peak_bytes(1) / 2);
}

TEST(Step, IsRefusedIfItCannotFitItsContainer) {
  const TempDir root;
  root.write("proc/meminfo", "MemAvailable: 64000000 kB\n");
  root.write("sys/fs/cgroup/memory.max", "3145728\n");
  root.write("sys/fs/cgroup/memory.current", "1048576\n");
  const ScopedEnvironment staged("LEVIN_SYSROOT", root.path());
  const std::vector batch(64, sentence(1, 128, 19));

  const std::string error = error_from<InputError>([&] { one_step(batch, 1, 0.2); });
  ASSERT_THAT(
      error,
      ContainsRegex(
          "a batch of 64 needs [0-9.]+ MiB of memory, but 2.0 MiB is free: with `update.accumulate = "));
  const int advised = std::stoi(error.substr(error.find(" = ") + 3));
  EXPECT_NO_THROW(one_step(batch, advised, 0.2));
  EXPECT_THROW(one_step(batch, advised / 2, 0.2), InputError);
}

struct Giant {
  Embedding table;
  Loss loss(Step& /*step*/, const Batch& batch) const { return mean(table(batch["label"])); }
};

TEST(Step, AModelTooLargeIsRefusedBeforeItsWeightsAreMade) {
  const Parameters parameters;
  const Giant model{{parameters.root(), 1 << 24, 1 << 16}};
  EXPECT_THAT(error_from<InputError>([&] { TrainingStep(model, AdamW{}, on_cpu())(sentences(1, 2)); }),
              ContainsRegex("even one example at a time needs [0-9.]+ TiB"));

  const train::StepPlan plan =
      train::plan_step({}, model, {.optimizer = AdamW{}, .update = {2}}, sentences(1, 2));
  EXPECT_EQ(plan.programs.size(), 3);
  EXPECT_EQ(plan.parameter_count, parameters.count());
  EXPECT_EQ(plan.weight_bytes, 4 * parameters.count());
  EXPECT_EQ(plan.gradient_sum_bytes, 4 * parameters.count());
  EXPECT_EQ(plan.optimizer_bytes, 8 * parameters.count() + 4);
}

TEST(Step, WeightsAreUpdatedInPlaceAndComeBack) {
  Parameters parameters;
  const Encoder model{parameters.root()};
  const Array first = parameters.get("inner.weight");
  const std::byte* const address = parameters.get("outer.weight").bytes().data();
  Array trained;
  {
    TrainingStep train(model, AdamW{}, on_cpu());
    train(sentences(1, 2));
    trained = parameters.get("inner.weight");
    parameters.set("norm.bias", std::vector(Encoder::kWidth, 3.F));
    EXPECT_THAT(error_from<InputError>([&] { TrainingStep(model, AdamW{}, on_cpu())(sentences(1, 2)); }),
                HasSubstr("another run is training"));
  }
  EXPECT_NE(trained, first);
  EXPECT_EQ(parameters.get("inner.weight"), trained);
  EXPECT_EQ(parameters.get("norm.bias").at(0), 3);
  EXPECT_EQ(parameters.get("outer.weight").bytes().data(), address);
}

TEST(Step, WeightsLostWithTheirDeviceAreNotMadeAnew) {
  const Parameters parameters;
  WatchedBackend backend;
  CompiledModel runner(backend, Encoder{parameters.root()}, {.optimizer = AdamW{}});
  runner.start(runner.prepare(sentences(1, 2)));
  backend.fail_downloads = true;
  EXPECT_EQ(error_from([&] { runner.finish(); }), "the device is gone");
  EXPECT_THAT(error_from([&] { parameters.get("norm.bias"); }), HasSubstr("were lost"));
}

TEST(Step, ExportedStateGoesOnBitForBit) {
  for (const DType storage : {DType::f32, DType::bf16}) {
    const auto run = [&](int first, int last, const NamedArrays& state) {
      const Parameters parameters(first);
      WatchedBackend backend;
      CompiledModel runner(backend, Encoder{parameters.root()},
                           {.types = {storage, storage}, .optimizer = AdamW{}});
      runner.start(runner.prepare(sentences(first, 2)));
      if (!state.empty()) runner.import_state(state);
      for (int step = first; step <= last; ++step)
        runner.train(runner.prepare(sentences(step, 2)), step, 1e-2);
      return runner.export_state();
    };
    NamedArrays half = run(1, 2, {});
    EXPECT_EQ(half.at("optimizer/first_moment/norm.bias").dtype(), storage);
    EXPECT_TRUE(run(3, 4, half) == run(1, 4, {}));
    half.erase("optimizer/count");
    EXPECT_THAT(error_from<InputError>([&] { run(3, 4, half); }), HasSubstr("lacks optimizer/count"));
  }
}

/// Keeps all that it is fed.
struct Collected : Metric {
  void update(std::span<const Array> arrays) override {
    for (std::int64_t i = 0; i < arrays[0].size(); ++i)
      digits += std::to_string(static_cast<int>(arrays[0].at(i)));
  }
  MetricValues compute() const override { return {{"digits", std::stod(digits)}}; }

  std::string digits;
};

/// Answers with its input. Its loss is not finite at padding, where that is 0.
struct Echo {
  static Tensor forward(Step& /*step*/, const Batch& batch) { return batch["guess"]; }
  static Loss loss(Step& step, const Batch& batch) {
    step.log("accuracy", mean(equal(batch["guess"], batch["label"])));
    step.log("weighted", 2 * mean(log(batch["guess"] - 2), equal(batch["guess"], 4) * 3));
    step.track("seen", Collected(), {batch["guess"]});
    return mean(batch["guess"] / batch["guess"]);
  }
};

void expect_five_of_seven(graph::Backend& backend) {
  std::vector<Example> examples;
  for (int i = 1; i <= 7; ++i) examples.push_back({.values = {{"guess", i}, {"label", i % 3 == 0 ? 0 : i}}});
  for (const std::size_t size : {2, 7}) {
    CompiledModel runner(backend, Echo(), {.update = {.accumulate = 2}});
    train::Tally tally;
    std::vector<double> answers;
    for (std::size_t first = 0; first < 7; first += size) {
      const auto batch = runner.prepare(std::span(examples).subspan(first, std::min(size, 7 - first)));
      runner.evaluate(batch, tally);
      for (const Prediction& prediction : runner.predict(batch)) answers.push_back(prediction[0].item());
    }
    const MetricValues metrics = tally.compute();
    EXPECT_EQ(metrics.at("accuracy"), 5.0 / 7);
    EXPECT_EQ(metrics.at("loss"), 1);
    EXPECT_NEAR(metrics.at("weighted"), 2 * std::log(2), 1e-6);
    EXPECT_EQ(metrics.at("digits"), 1234567);
    EXPECT_THAT(answers, ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 7));
  }
}

TEST(Evaluation, CountsEachExampleOnce) {
  for (const bool tight : {true, false}) {
    WatchedBackend backend(tight);
    expect_five_of_seven(backend);
  }
}

class OnReplicas : public ::testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    const std::string problem = survey_devices(run_.accelerator).problem;
    if (!problem.empty()) GTEST_SKIP() << problem;
  }

  RunOptions run_{.accelerator = {.kind = AcceleratorKind::xla_cpu, .devices = GetParam()},
                  .precision = precision_named("32")};
};

INSTANTIATE_TEST_SUITE_P(XlaCpu, OnReplicas, ::testing::Values(2, 3));

TEST_P(OnReplicas, EvaluationCountsEachExampleOnce) {
  const devices::OpenAccelerator accelerator(devices::choose(run_.accelerator));
  expect_five_of_seven(accelerator.backend());
}

// Two replicas take a sequence each. Three take the batch in two parts, the second of which leaves one idle.
TEST_P(OnReplicas, AStepMatchesOneDevice) {
  std::vector batch{sentence(1, 12, 1), sentence(2, 12, 9)};
  if (GetParam() == 3) batch.resize(5, sentence(3, 7, 2));
  expect_same(one_step(batch, 1, 0.2), one_step(batch, 2, 0.2, run_));
}

TEST(Predictor, GivesEachExampleItsOwnRows) {
  const Parameters parameters;
  const Encoder model{parameters.root()};
  const std::vector batch{sentence(1, 5, 2), sentence(2, 100, 0), sentence(3, 1, 1), sentence(4, 90, 3)};
  WatchedBackend backend(false);
  CompiledModel runner(backend, model, {});
  const std::vector<Prediction> packed = runner.predict(runner.prepare(batch));

  const Predictor predict(model, on_cpu());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Prediction alone = predict(batch[i]);
    const std::int64_t length = batch[i].tokens.at("ids").size();
    EXPECT_EQ(alone[0].shape(), Shape{2});
    EXPECT_EQ(alone[1].shape(), (Shape{std::ssize(batch[i].target_positions), Encoder::kWords}));
    ASSERT_EQ(alone[2].shape(), (Shape{length, Encoder::kWidth}));
    double total = 0;
    for (std::int64_t token = 0; token < length; ++token) total += alone[2].at(token * Encoder::kWidth);
    EXPECT_NEAR(alone[3].at(0), total / static_cast<double>(length), 1e-5);
    for (std::size_t result = 0; result < 4; ++result)
      EXPECT_LT(largest_difference(alone[result], packed[i][result]), 1e-5);
  }
}

TEST(Predictor, ServesSavedParametersToSeveralThreads) {
  const TempDir dir;
  const Parameters saved(1);
  const Predictor original(Encoder{saved.root()}, on_cpu());
  saved.save(dir / "model.safetensors");

  Parameters loaded(2);
  const Predictor predict(Encoder{loaded.root()}, on_cpu());
  loaded.load(dir / "model.safetensors");
  const auto all_answers = [](const Predictor* predictor) {
    std::vector<std::vector<Prediction>> answers(20);
    for (int i = 0; i < 20; ++i) answers[i] = (*predictor)(sentences(i, 1 + i % 2));
    return answers;
  };
  std::array<decltype(std::async(all_answers, &predict)), 3> threads;
  for (auto& thread : threads) thread = std::async(std::launch::async, all_answers, &predict);
  const auto expected = all_answers(&original);
  for (auto& thread : threads) EXPECT_TRUE(thread.get() == expected);
}

struct Misfit {
  std::function<Tensor(const Batch&)> body;
  Tensor forward(Step& /*step*/, const Batch& batch) const { return body(batch); }
};

TEST(Predictor, WrongModelsAreRefused) {
  const Example example{.values = {{"x", std::vector{1.F, 2.F, 3.F}}}};
  const auto error_with = [&](std::function<Tensor(const Batch&)> body) {
    return error_from<InputError>(
        [&] { Predictor(Misfit{std::move(body)}, on_cpu())(std::vector(2, example)); });
  };
  EXPECT_THAT(error_with([](const Batch& batch) { return batch["y"]; }),
              HasSubstr("\"y\", but the examples have only \"x\""));
  EXPECT_THAT(error_with([](const Batch& batch) { return batch.positions(); }),
              HasSubstr("fill Example::tokens"));
  EXPECT_THAT(error_with([](const Batch& batch) { return sum(batch["x"], 0); }),
              HasSubstr("on its leading axes"));
  EXPECT_THAT(error_with([](const Batch& batch) {
                return transpose(batch["x"], {1, 0});
              }),
              HasSubstr("on its leading axes"));
  EXPECT_THAT(error_from<InputError>([&] {
                TrainingStep(Misfit(), SGD{}, on_cpu())({&example, 1});
              }),
              HasSubstr("needs the member `Loss loss"));
}

TEST(Predictor, ReadsTheValuesThatTheParametersHaveAtEachCall) {
  for (const std::string_view precision : {"32", "int8"}) {
    Parameters parameters;
    const Encoder model{parameters.root()};
    const std::vector batch = sentences(1, 2);
    const Predictor predict(model, on_cpu(precision));
    std::vector<Prediction> last = predict(batch);
    const auto expect_current = [&] {
      const std::vector<Prediction> before = std::exchange(last, predict(batch));
      EXPECT_TRUE(last != before);
      EXPECT_TRUE(last == Predictor(model, on_cpu(precision))(batch));
    };
    parameters.set("inner.weight", Array(DType::f32, parameters.shape("inner.weight")));
    expect_current();
    TrainingStep train(model, kPlainDescent, on_cpu());
    train(batch);
    expect_current();
    train(batch);
    train.close();
    expect_current();
  }
}

TEST(Step, ReadsTheCurrentValuesOfFrozenParameters) {
  struct Offset {
    Scope scope;
    Tensor teacher = scope.parameter("teacher", {1}, Init::ones());
    Tensor student = scope.parameter("student", {1}, Init::zeros());
    Loss loss(Step& /*step*/, const Batch& /*batch*/) const { return mean(0.5 * square(student - teacher)); }
  };
  Parameters parameters;
  TrainingStep train(Offset{parameters.root()}, kPlainDescent, on_cpu(), {.freeze = {"teacher"}});
  for (const float target : {3.0F, -2.0F}) {
    parameters.set("teacher", std::vector{target});
    train(sentences(1, 1));
    EXPECT_EQ(parameters.get("student").item(), target);
  }
}

TEST(Step, ASkippedStepIsToldOnceUnlessTheCallerAsksForIt) {
  for (const bool asks : {false, true}) {
    std::vector<std::string> warnings;
    RunOptions run = on_cpu();
    run.on_warning = [&](const std::string& warning) { warnings.push_back(warning); };
    {
      Parameters parameters;
      TrainingStep train(Encoder{parameters.root()}, kPlainDescent, run);
      parameters.set("norm.bias", std::vector(Encoder::kWidth, NAN));
      train(sentences(1, 2));
      train(sentences(1, 2));
      EXPECT_TRUE(!asks || train.first_skipped_step() == 1);
    }
    EXPECT_EQ(warnings.size(), asks ? 0 : 1);
    EXPECT_THAT(warnings, ::testing::Each(HasSubstr("not finite at step 1")));
  }
}

}  // namespace
}  // namespace levin::testing
