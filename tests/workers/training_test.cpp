#include <atomic>
#include <cstdlib>
#include <thread>

#include "core/checksum.hpp"
#include "cpu/backend.hpp"
#include "levin/environment.hpp"
#include "train/step/compiled_model.hpp"
#include "train/step/device_group.hpp"
#include "train/step_support.hpp"
#include "workers/job.hpp"
#include "workers/mpi_group.hpp"

namespace levin::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pointwise;

struct Trained {
  std::vector<double> losses;
  NamedArrays weights;
};

// No number of workers divides seven, and an epoch's last batch of two leaves the third worker without data.
TrainerOptions twenty_steps(Strategy strategy = Strategy::replicated) {
  return {.max_steps = 20,
          .batch_size = 7,
          .update = {.clip_norm = 1},
          .accelerator = {.kind = AcceleratorKind::cpu, .strategy = strategy, .threads = 1},
          .workers = &job(),
          .precision = precision_named("32"),
          .log_every = 1};
}

TrainerOptions alone(TrainerOptions options) {
  options.workers = nullptr;
  return options;
}

Trained fit_encoder(TrainerOptions options, const Optimizer& optimizer,
                    const std::vector<Example>& data = sentences(1, 23)) {
  Trained trained;
  options.callbacks.push_back(std::make_shared<Spy>([&](const std::string& hook, Run& run) {
    if (hook == "log") trained.losses.push_back(run.state().metrics.at("loss"));
  }));
  Parameters parameters;
  Trainer(options).fit(Encoder{parameters.root()}, optimizer, ExampleList(data));
  trained.weights = parameters.get_all();
  return trained;
}

void expect_identical_replicas(const NamedArrays& weights) {
  const std::string hash = std::to_string(fingerprint_of(weights));
  EXPECT_THAT(from_every_worker(hash), Each(hash));
}

// It mixes a tensor's elements, so no part of it can be computed from parts alone.
struct CentredDescent {
  double learning_rate = 0.05;

  static std::vector<std::string> state() { return {"velocity"}; }
  static std::string describe() { return "centred"; }
  static void update(Update& update) {
    update.state[0] = 0.5 * update.state[0] + update.gradient - expand_dims(mean(update.gradient, -1), -1);
    update.weight = update.weight - update.learning_rate * update.state[0];
  }
};

class Strategies : public ::testing::TestWithParam<Strategy> {};

TEST_P(Strategies, GiveTheLossesOfOneProcessAndIdenticalReplicas) {
  const AdamW adamw{.learning_rate = 1e-2, .epsilon = 1e-6};
  for (const Optimizer& optimizer :
       std::vector<Optimizer>{adamw, LAMB{.learning_rate = 1e-2},
                              Muon{.learning_rate = 1e-2, .epsilon = 1e-6}, CentredDescent{}}) {
    SCOPED_TRACE(optimizer.describe());
    const Trained expected = fit_encoder(alone(twenty_steps()), optimizer);
    EXPECT_EQ(expected.losses.size(), 20);
    for (const int accumulate : {1, 2}) {
      TrainerOptions options = twenty_steps(GetParam());
      options.update.accumulate = accumulate;
      const Trained shared = fit_encoder(options, optimizer);
      EXPECT_THAT(shared.losses, Pointwise(DoubleNear(1e-3), expected.losses));
      expect_identical_replicas(shared.weights);
    }
  }
}

TEST_P(Strategies, DivideEachTermByItsWeightOverAllWorkers) {
  const std::vector batch{sentence(1, 12, 1), sentence(2, 12, 9)};
  TrainerOptions options = twenty_steps(GetParam());
  options.max_steps = 1;
  options.update.clip_norm = 0;
  const SGD descent{.learning_rate = 1};
  EXPECT_LT(largest_difference(fit_encoder(options, descent, batch).weights,
                               fit_encoder(alone(options), descent, batch).weights),
            1e-6);
}

TEST_P(Strategies, ResumeToTheSameBytesAndOnAnyOtherNumberOfWorkers) {
  const SharedDir dir;
  PointJob points = shared_points();
  points.options.accelerator.strategy = GetParam();
  points.options.monitor = Monitor{.metric = "val_loss", .goal = Goal::maximize};
  points.options.restore_best = true;
  points.fit();
  const NamedArrays unbroken = points.weights;

  points.options.output = dir / "same";
  points.fit({interrupt_at(4)});
  points.fit();
  EXPECT_EQ(points.weights, unbroken);

  points.options.output = dir / "elastic";
  points.fit({interrupt_at(1)});
  if (job().rank() == 0) {
    PointJob one = points;
    one.options.workers = nullptr;
    EXPECT_EQ(one.fit({interrupt_at(2)}).step, 2);
  }
  points.fit();
  EXPECT_LT(largest_difference(points.weights, unbroken), 1e-5);
  EXPECT_EQ(logged_rows(dir / "elastic").size(), logged_rows(dir / "same").size());
}

TEST_P(Strategies, GoWithEachWayToFitALargeModel) {
  const std::vector<UpdateOptions> updates{{.recompute = true, .freeze = {"words"}, .average_weights = 0.7},
                                           {.accumulate = 2, .unfreeze = {{"norm", 3}}, .lora_rank = 2},
                                           {.accumulate = UpdateOptions::kFewestParts}};
  for (const UpdateOptions& update : updates) {
    TrainerOptions options = twenty_steps(GetParam());
    options.max_steps = 6;
    options.update = update;
    const SGD descent{.learning_rate = 0.1, .momentum = 0.5};
    const NamedArrays weights = fit_encoder(options, descent).weights;
    EXPECT_LT(largest_difference(weights, fit_encoder(alone(options), descent).weights), 1e-5);
    expect_identical_replicas(weights);
    for (const char* precision : {"bf16-true", "16-mixed"}) {
      options.precision = precision_named(precision);
      EXPECT_THAT(fit_encoder(options, descent).losses,
                  Pointwise(DoubleNear(0.05), fit_encoder(alone(options), descent).losses));
    }
  }
}

TEST_P(Strategies, ShareBatchNormsStatisticsAndAStream) {
  struct Normalized {
    Scope scope;
    Conv1d first{scope / "first", 1, 3, 2, {.padding = 1}};
    BatchNorm norm{scope / "norm", 3};
    Linear head{scope / "head", 9, 2};

    Loss loss(Step& step, const Batch& batch) const {
      return mean(cross_entropy(head(flatten(tanh(norm(step, first(expand_dims(batch["point"], 1)))))),
                                batch["label"]));
    }
  };
  const auto fit = [](const TrainerOptions& options) {
    Parameters parameters;
    PointStream stream(23);
    Trainer(options).fit(Normalized{parameters.root()}, SGD{.learning_rate = 0.1}, stream, Points(5));
    return parameters.get_all();
  };
  const NamedArrays weights = fit(twenty_steps(GetParam()));
  EXPECT_LT(weights.at("norm.running_var").at(0), 0.5);
  EXPECT_LT(largest_difference(weights, fit(alone(twenty_steps()))), 1e-5);
  expect_identical_replicas(weights);
}

INSTANTIATE_TEST_SUITE_P(Workers, Strategies,
                         ::testing::Values(Strategy::replicated, Strategy::sharded, Strategy::fully_sharded));

TEST(Sharding, RoundsStoredBf16AsTheWholeTensorWouldBeRounded) {
  const auto trained = [](Strategy strategy) {
    TrainerOptions options = twenty_steps(strategy);
    options.max_steps = 1;
    options.batch_size = 2;  // Sums of two do not depend on their order.
    options.update.clip_norm = 0;
    options.precision = precision_named("bf16-true");
    return fit_encoder(options, AdamW{}).weights;
  };
  EXPECT_EQ(trained(Strategy::sharded), trained(Strategy::replicated));
}

TEST(Sharding, DividesTheOptimizersMemory) {
  const auto bytes = [](Strategy strategy) {
    Parameters parameters;
    const auto plan = train::plan_step({.replicas = job().size()}, Encoder{parameters.root()},
                                       {.optimizer = AdamW{}, .strategy = strategy}, sentences(1, 4));
    return static_cast<double>(plan.optimizer_bytes);
  };
  EXPECT_NEAR(bytes(Strategy::replicated) / bytes(Strategy::sharded), job().size(), 0.02);
}

class CountedPoints : public Points {
 public:
  using Points::Points;
  Example get(std::int64_t index, const Pass& pass) const override {
    ++reads;
    seed = pass.seed;
    return Points::get(index, pass);
  }

  mutable std::atomic<int> reads = 0;
  mutable std::atomic<std::uint64_t> seed = 0;
};

TEST(Workers, ReadOnlyTheirOwnRows) {
  TrainerOptions options = shared_points().options;
  options.batch_size = 6;
  const CountedPoints data(24);
  Parameters parameters;
  EXPECT_EQ(Trainer(options).validate(PointClassifier{parameters.root()}, data).examples, 24);
  EXPECT_EQ(data.reads, 24 / job().size());
}

struct OldSwitch : Precision {
  OldSwitch() : Precision("bf16 with the old switch", {.products = DType::bf16}) {}
  void setup() override { variable.emplace("XLA_USE_BF16", "1"); }
  void teardown() override { variable.reset(); }

  std::optional<ScopedEnvironment> variable;
};

TEST(Workers, EachHasThePrecisionAndTheSeedInsideEveryStep) {
  TrainerOptions options = shared_points().options;
  options.precision = std::make_shared<OldSwitch>();
  std::set<std::int64_t> steps_in_bf16;
  options.callbacks = {std::make_shared<Spy>([&](const std::string& hook, levin::Run& run) {
    if (hook != "step_start") return;
    run.time_operations([&, step = run.state().step](std::string_view name, auto /*start*/, auto /*end*/) {
      EXPECT_NE(name, "matmul");
      if (name == "matmul_bf16" && std::getenv("XLA_USE_BF16") != nullptr) steps_in_bf16.insert(step);
    });
  })};
  const CountedPoints data(12);
  Parameters parameters;
  const Result result = Trainer(options).fit(PointClassifier{parameters.root()}, AdamW{}, data);
  EXPECT_EQ(steps_in_bf16.size(), 9);
  EXPECT_EQ(data.seed, 7);
  EXPECT_EQ(result.info.workers, job().size());
  EXPECT_EQ(result.info.rank, job().rank());
  EXPECT_EQ(std::getenv("XLA_USE_BF16"), nullptr);
}

// It keeps what it is given, and so shows that any metric sees each example once, in order.
struct Seen : Metric {
  void update(std::span<const Array> arrays) override {
    for (const std::int32_t value : arrays[0].values<std::int32_t>()) values.push_back(value);
  }
  MetricValues compute() const override { return {}; }

  std::vector<std::int32_t> values;
};

struct Guesser {
  static Tensor forward(Step& /*step*/, const Batch& batch) { return batch["guess"] + 0; }
  static Loss loss(Step& step, const Batch& batch) {
    step.track("seen", Seen(), {batch["guess"]});
    step.log("accuracy", mean(equal(batch["guess"], batch["label"])));
    return mean(batch["guess"]);
  }
};

TEST(Workers, CountEachExampleOnceAndPredictInOrder) {
  std::vector<Example> examples(7);
  for (int i = 0; i < 7; ++i) examples[i] = {.values = {{"guess", i}, {"label", i < 5 ? i : 0}}};
  const ExampleList data(examples);
  TrainerOptions options = shared_points().options;
  options.batch_size = 2;
  const Result result = Trainer(options).validate(Guesser(), data);
  EXPECT_DOUBLE_EQ(result.metrics.at("accuracy"), 5.0 / 7);
  EXPECT_THAT(dynamic_cast<Seen&>(*result.tracked.at("seen")).values, ElementsAre(0, 1, 2, 3, 4, 5, 6));

  std::vector<double> guesses;
  Trainer(options).predict(
      Guesser(), data, [&](std::int64_t /*index*/, Prediction guess) { guesses.push_back(guess[0].item()); });
  EXPECT_THAT(guesses, ElementsAre(0, 1, 2, 3, 4, 5, 6));
}

TEST(Prepare, TheFirstWorkerIsThroughBeforeAnyOtherBegins) {
  using Clock = std::chrono::steady_clock;
  Clock::time_point noted;  // The first worker's end, and the others' start.
  Trainer({.workers = &job()}).prepare([&] {
    if (job().rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    noted = Clock::now();
  });
  workers::MpiGroup::together(&job(), [&](workers::MpiGroup* group) {
    const std::int64_t own = noted.time_since_epoch().count();
    EXPECT_GE(own, std::stoll(group->gather(std::to_string(own), workers::Patience::limited).front()));
    EXPECT_GT(own, 0);
  });
}

TEST(Prepare, AnErrorOfTheFirstWorkerKeepsTheOthersFromBeginning) {
  bool began = false;
  EXPECT_THROW(Trainer({.workers = &job()}).prepare([&] {
    began = true;
    throw InputError("no such file");
  }),
               Error);
  EXPECT_EQ(began, job().rank() == 0);
}

// The native back end over MPI stands in for the devices of a pod.
TEST(DeviceGroup, PassesMessagesOfAnyLengthThroughTheDevices) {
  const auto message_of = [](int rank) { return std::string(rank == 1 ? 3000 : rank, '\xfe') + '\0'; };
  workers::MpiGroup::together(&job(), [&](workers::MpiGroup* mpi) {
    const auto backend = cpu::make_backend(1, mpi);
    train::DeviceGroup group(*backend);
    const auto all = group.gather(message_of(group.rank()), workers::Patience::limited);
    EXPECT_EQ(all.size(), job().size());
    for (int rank = 0; rank < std::ssize(all); ++rank) EXPECT_EQ(all[rank], message_of(rank));
  });
}

}  // namespace
}  // namespace levin::testing
