#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "levin/layers.hpp"
#include "levin/trainer.hpp"
#include "support/machines.hpp"

namespace levin {
namespace {

namespace fs = std::filesystem;

bool comes_true(const std::function<bool()>& condition) {
  for (int i = 0; i < 6000 && !condition(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
  return condition();
}

struct Line {
  Linear layer;
  std::atomic<int>* short_traces;  // Those of the short batch, which is padded to 8 rows.

  Loss loss(Step& /*step*/, const Batch& batch) const {
    if (batch["x"].dim(0) == 8) ++*short_traces;
    return mean(square(layer(batch["x"]) - 1.0));
  }
};

struct AtStep final : Callback {
  explicit AtStep(std::function<void(Run&)> given) : action(std::move(given)) {}
  void on_step_end(Run& run) override { action(run); }

  std::function<void(Run&)> action;
};

// The third batch is short, so it has a shape of its own.
class SlowCompiles : public ::testing::Test {
 protected:
  Result fit(const std::string& plugin, const std::string& output, const std::stop_token& stop = {}) {
    const Parameters parameters;
    const Line model{{parameters.root(), 2, 1}, &short_traces};
    const ExampleList data(std::vector<Example>(36, {.values = {{"x", std::vector<float>{1, 2}}}}));
    const Trainer trainer(
        {.max_epochs = 2,
         .batch_size = 16,
         .accelerator = {.plugin = machine.faulty_plugin(plugin), .compile_cache_gibibytes = 0},
         .output = machine / output,
         .callbacks = callbacks});
    Result result = trainer.fit(model, SGD{}, data, stop);
    weights = parameters.get_all();
    return result;
  }

  testing::StagedMachine machine;
  std::atomic<int> short_traces = 0;
  std::vector<std::shared_ptr<Callback>> callbacks;
  NamedArrays weights;
};

TEST_F(SlowCompiles, AStopDuringOneLeavesACheckpointThatResumesExactly) {
  std::stop_source stop;
  std::atomic<std::int64_t> step = 0;
  callbacks = {std::make_shared<AtStep>([&](levin::Run& run) { step = run.state().step; })};
  const std::jthread stopper([&] {
    EXPECT_TRUE(comes_true([&] { return step == 2 && exists(machine / "stalls-2.stalled"); }));
    stop.request_stop();
  });
  const Result stopped = fit("stalls-2", "run", stop.get_token());
  EXPECT_EQ(stopped.status, Status::interrupted);
  EXPECT_EQ(stopped.step, 2);
  EXPECT_TRUE(latest_weights(machine / "run"));
  EXPECT_TRUE(fs::remove(machine / "stalls-2.stalled"));

  fit("none", "run");
  const NamedArrays resumed = weights;
  fit("none", "unbroken");
  EXPECT_EQ(resumed, weights);
}

TEST_F(SlowCompiles, AComingShapeCompilesBeforeItsBatchIsDue) {
  const std::int64_t before = programs_compiled();
  callbacks = {std::make_shared<AtStep>([&](levin::Run& /*run*/) {
    EXPECT_TRUE(comes_true([&] { return programs_compiled() == before + 2; }));
  })};
  const std::jthread releaser([&] {
    EXPECT_TRUE(comes_true([&] { return short_traces == 1 && exists(machine / "stalls-1.stalled"); }));
    fs::remove(machine / "stalls-1.stalled");
  });
  EXPECT_EQ(fit("stalls-1", "run").status, Status::finished);
  EXPECT_EQ(short_traces, 1);
}

}  // namespace
}  // namespace levin
