// Averages, unfreezing, plateaus, several validation sets, the best checkpoints, and what a run finds for
// itself.

#include <cmath>

#include "train/step/compiled_model.hpp"
#include "train/step_support.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Callbacks = std::vector<std::shared_ptr<Callback>>;

std::vector<NamedArrays> weights_by_step(PointJob job) {
  std::vector<NamedArrays> all;
  job.fit({std::make_shared<Spy>([&](const std::string& hook, Run& run) {
    if (hook == "start" || hook == "step_end") all.push_back(run.weights());
  })});
  return all;
}

struct Option {
  std::string name;
  std::function<void(TrainerOptions&)> set;
};

class EachOption : public ::testing::TestWithParam<Option> {};

TEST_P(EachOption, ResumesToTheSameBytesFromAnyStep) {
  const TempDir dir;
  const auto fit = [&](const std::string& folder, Callbacks callbacks) {
    PointJob job(dir / folder);
    job.options.validate_every = 1;
    GetParam().set(job.options);
    callbacks.insert(callbacks.end(), job.options.callbacks.begin(), job.options.callbacks.end());
    job.fit(callbacks);
    return job.weights;
  };
  const NamedArrays unbroken = fit("unbroken", {});
  for (int step = 1; step < 9; ++step) fit("broken", {interrupt_at(step)});
  EXPECT_EQ(fit("broken", {}), unbroken);
  EXPECT_EQ(fit("broken", {}), unbroken);
  EXPECT_EQ(logged_rows(dir / "broken"), logged_rows(dir / "unbroken"));
}

void keep_worst(TrainerOptions& options) {
  options.monitor = Monitor{.goal = Goal::maximize};
  options.restore_best = true;
  options.checkpoints.keep_best = 3;
}

INSTANTIATE_TEST_SUITE_P(
    Loop, EachOption,
    ::testing::Values(Option{"Average", [](TrainerOptions& own) { own.update.average_weights = 0.8; }},
                      Option{"Lora", [](TrainerOptions& own) { own.update.lora_rank = 2; }},
                      Option{"Unfreeze",
                             [](TrainerOptions& own) {
                               own.update.unfreeze = {{"hidden.weight", 3}, {"hidden.bias", 6}};
                             }},
                      Option{"FoundRate", [](TrainerOptions& own) { own.find_rate = true; }},
                      Option{
                          "FoundParts",
                          [](TrainerOptions& own) { own.update.accumulate = UpdateOptions::kFewestParts; }},
                      Option{"Plateau",
                             [](TrainerOptions& own) {
                               own.callbacks = {lower_rate_on_plateau({{.goal = Goal::maximize}, 2, 0.5})};
                             }},
                      Option{"Best", keep_worst},
                      Option{"AllAtOnce",
                             [](TrainerOptions& own) {
                               keep_worst(own);
                               own.precision = precision_named("bf16-true");
                               own.find_rate = true;
                               own.update = {.accumulate = 2,
                                             .recompute = true,
                                             .unfreeze = {{"hidden.bias", 4}},
                                             .lora_rank = 1,
                                             .average_weights = 0.5};
                             }}),
    [](const auto& tried) { return tried.param.name; });

TEST(Average, IsWhatIsValidatedSavedAndLeftInTheModel) {
  constexpr double kDecay = 0.8;
  const std::vector<NamedArrays> plain = weights_by_step(PointJob());
  double sum = 0;
  double mass = 0;
  for (const NamedArrays& weights : std::span(plain).subspan(1)) {
    sum = kDecay * sum + weights.at("head.weight").at(3);
    mass = kDecay * mass + 1;
  }
  const TempDir dir;
  PointJob job(dir / "run");
  job.options.update.average_weights = kDecay;
  const Result result = job.fit();
  EXPECT_NEAR(job.weights.at("head.weight").at(3), sum / mass, 1e-6);

  Parameters parameters;
  const PointClassifier model{parameters.root()};
  EXPECT_TRUE(parameters.load(*latest_weights(dir / "run")).unused.empty());
  EXPECT_EQ(parameters.get_all(), job.weights);
  EXPECT_EQ(Trainer(job.options).validate(model, job.validation).metrics.at("loss"),
            result.metrics.at("val_loss"));

  job.options.update.average_weights = 0.9;
  EXPECT_THAT(job.error(), HasSubstr("average_weights was 0.8; now it is 0.9"));
}

TEST(Lora, CheckpointsHoldTheMergedWeights) {
  const TempDir dir;
  PointJob job(dir / "run");
  job.options.update.lora_rank = 2;
  job.fit();
  Parameters parameters;
  const PointClassifier model{parameters.root()};
  EXPECT_TRUE(parameters.load(*latest_weights(dir / "run")).unused.empty());
  EXPECT_EQ(parameters.get_all(), job.weights);
}

TEST(Unfreezing, StartsAParametersOptimizerAfterItsStep) {
  PointJob job;
  job.options.schedule = constant_schedule();
  job.optimizer.weight_decay = 0;
  job.options.update.unfreeze = {{"hidden", 4}};
  const std::vector<NamedArrays> weights = weights_by_step(job);
  EXPECT_NE(weights[1].at("head.weight"), weights[0].at("head.weight"));
  EXPECT_EQ(weights[4].at("hidden.weight"), weights[0].at("hidden.weight"));
  // Adam's first update is as large as its rate.
  EXPECT_NEAR(largest_difference(weights[5].at("hidden.weight"), weights[4].at("hidden.weight")), 0.05, 1e-5);
}

TEST(Plateau, LowersTheRateDownToItsFloor) {
  PointJob job;
  job.options.schedule = constant_schedule();
  job.options.validate_every = 1;
  std::vector<double> factors;
  job.fit({lower_rate_on_plateau({.patience = 2, .factor = 0.5, .min_delta = 10, .min_factor = 0.2}),
           std::make_shared<Spy>([&](const std::string& hook, levin::Run& run) {
             if (hook == "step_start") factors.push_back(run.state().rate_factor);
           })});
  EXPECT_THAT(factors, ElementsAre(1, 1, 1, 0.5, 0.5, 0.25, 0.25, 0.2, 0.2));
  EXPECT_THAT(job.printed,
              HasSubstr("lowering the rate to 0.5 of the schedule's: val_loss has not improved"));
  const NamedArrays lowered = job.weights;
  job.options.schedule = [&](std::int64_t done, std::int64_t /*total*/) { return factors.at(done); };
  job.fit();
  EXPECT_EQ(job.weights, lowered);
}

TEST(ValidationSets, EachHasItsOwnMetricsAndCanBeMonitored) {
  const TempDir dir;
  PointJob job(dir / "run");
  const Points other(5, 9);
  job.options.validation_sets = {{"other", &other}, {"same", &job.validation}};
  job.options.monitor = Monitor{"val_other_loss"};
  const Result result = job.fit();
  EXPECT_EQ(result.metrics.at("val_same_loss"), result.metrics.at("val_loss"));
  EXPECT_NE(result.metrics.at("val_other_loss"), result.metrics.at("val_loss"));
  EXPECT_TRUE(logged_rows(dir / "run").back().contains("val_other_accuracy"));
  job.options.validation_sets.erase("same");
  EXPECT_THAT(job.error(), HasSubstr("validation_data_same was 7 examples"));
}

TEST(BestCheckpoints, AreKeptBesideTheLastOnes) {
  const TempDir dir;
  PointJob job(dir / "run");
  job.options.validate_every = 1;
  job.options.checkpoints.keep = 1;
  keep_worst(job.options);
  job.fit();
  auto rows = logged_rows(dir / "run");
  std::ranges::stable_sort(rows, std::greater(),
                           [](const auto& row) { return std::stod(row.at("val_loss")); });
  const std::vector<std::filesystem::path> files = best_weights(dir / "run");
  ASSERT_EQ(files.size(), 3);
  for (std::size_t i = 0; i < files.size(); ++i)
    EXPECT_EQ(files[i].parent_path().filename(), "step-0000000" + rows[i].at("step"));
  EXPECT_EQ(names_in(dir / "run/checkpoints").size(), 4);
}

TEST(RangeTest, FindsARateThatTrainsAndLeavesNoOtherTrace) {
  const TempDir dir;
  PointJob job(dir / "run");
  job.train = Points(400);
  job.options.batch_size = 32;
  job.options.find_rate = true;
  job.optimizer.learning_rate = 1e-9;
  const Result result = job.fit();
  ASSERT_TRUE(result.found_rate);
  EXPECT_LT(result.metrics.at("val_loss"), 0.2);
  EXPECT_THAT(read_file(dir / "run/run.json"),
              HasSubstr(fmt::format("\"found_learning_rate\": {}", *result.found_rate)));

  PointJob given = job;
  given.options.output.clear();
  given.options.find_rate = false;
  given.optimizer.learning_rate = *result.found_rate;
  given.fit();
  EXPECT_EQ(given.weights, job.weights);
}

TEST(FewestParts, AreThoseThatJustFit) {
  struct Small : WatchedBackend {
    std::int64_t bytes = 0;
    std::optional<std::int64_t> free_memory() const override { return bytes; }
  };
  const std::vector<Example> batch(48, sentence(1, 100, 10));
  const auto parts_in = [&](std::int64_t bytes) {
    const Parameters parameters;
    Small backend;
    backend.bytes = bytes;
    train::CompiledModel model(backend, Encoder{parameters.root()}, {.optimizer = AdamW{}});
    model.choose_parts(batch);
    model.train(model.prepare(batch), 1, 1e-3);
    const auto most =
        std::ranges::max(backend.runs, {}, [](const auto& run) { return run.memory.temporary; });
    return std::pair(model.parts(), most.memory.temporary);
  };
  const auto [one, whole] = parts_in(std::int64_t{1} << 40);
  EXPECT_EQ(one, 1);
  const auto [parts, bytes] = parts_in(whole * 45 / 100);
  EXPECT_EQ(parts, 3);
  EXPECT_LT(bytes, whole * 45 / 100);

  const TempDir dir;
  PointJob job(dir / "run");
  job.options.update.accumulate = UpdateOptions::kFewestParts;
  job.fit();
  EXPECT_THAT(read_file(dir / "run/run.json"), HasSubstr("\"found_accumulate\": 1"));
}

}  // namespace
}  // namespace levin::testing
