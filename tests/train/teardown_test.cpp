// How a run ends: by an exception, by a stop or by a signal.

#include <csignal>
#include <thread>

#include "core/environment.hpp"
#include "levin/environment.hpp"
#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::ElementsAre;
using Events = std::vector<std::string>;

// Sets a variable for the run, and tells of its set-up and teardown.
class WatchedPrecision : public Precision {
 public:
  explicit WatchedPrecision(std::function<void(const std::string&)> tell)
      : Precision("watched", {.products = DType::bf16}), tell_(std::move(tell)) {}

  void setup() override {
    tell_("precision setup");
    variable_.emplace("XLA_USE_BF16", "1");
  }
  void teardown() override {
    variable_.reset();
    tell_("precision teardown");
  }

 private:
  std::function<void(const std::string&)> tell_;
  std::optional<ScopedEnvironment> variable_;
};

// A run with a precision and callbacks "a" and "b". From the event `fault` on, every event throws its own
// name.
struct WatchedRun {
  explicit WatchedRun(std::string faulty_event = "") : fault(std::move(faulty_event)) {
    job.options.precision =
        std::make_shared<WatchedPrecision>([this](const std::string& event) { tell(event); });
  }

  void tell(const std::string& event) {
    if (event.ends_with("setup") || event.ends_with("teardown") || event.ends_with("exception"))
      events.push_back(event);
    failing = failing || event == fault;
    if (failing) throw Error(event);
  }

  std::shared_ptr<Callback> spy(const std::string& name) {
    return std::make_shared<Spy>([=, this](const std::string& hook, levin::Run& /*run*/) {
      EXPECT_EQ(environment_variable("XLA_USE_BF16"), "1") << hook;
      tell(name + " " + hook);
    });
  }

  TempDir dir;
  PointJob job{dir.path()};
  std::string fault;
  bool failing = false;
  Events events;
};

const Events kWholeLife{"precision setup", "a setup",    "b setup",
                        "b teardown",      "a teardown", "precision teardown"};

TEST(Teardown, FollowsAnExceptionFromEachHookOnceAndInReverse) {
  const auto before = environment_variable("XLA_USE_BF16");
  std::map<std::string, Events> cases{
      {"precision setup", {"precision setup"}},
      {"a setup", {"precision setup", "a setup", "precision teardown"}},
      {"b setup",
       {"precision setup", "a setup", "b setup", "a exception", "a teardown", "precision teardown"}},
      {"b teardown", kWholeLife},
      {"a teardown", kWholeLife},
      {"precision teardown", kWholeLife}};
  for (const std::string hook :
       {"start", "epoch_start", "step_start", "step_end", "validation_start", "evaluation_batch",
        "validation_end", "log", "epoch_end", "checkpoint", "end"}) {
    Events& events = cases["a " + hook] = kWholeLife;
    events.insert(events.begin() + 3, {"a exception", "b exception"});
  }
  for (const auto& [fault, expected] : cases) {
    WatchedRun life(fault);
    EXPECT_EQ(life.job.error<Error>({life.spy("a"), life.spy("b")}), fault);
    EXPECT_EQ(life.events, expected) << fault;
    EXPECT_EQ(environment_variable("XLA_USE_BF16"), before) << fault;
    life.failing = false;
    life.fault.clear();
    EXPECT_EQ(life.job.fit().status, Status::finished) << "the folder is free again after " << fault;
  }
}

TEST(Teardown, FollowsEveryKindOfStopAndRestoresAnEarlierValue) {
  setenv("XLA_USE_BF16", "earlier", 1);
  std::stop_source source;
  const std::vector<std::pair<Status, std::function<void(levin::Run&)>>> stops{
      {Status::finished, [](levin::Run& /*run*/) {}},
      {Status::early_stopped, [](levin::Run& run) { run.request_stop(Status::early_stopped); }},
      {Status::interrupted, [](levin::Run& /*run*/) { std::raise(SIGTERM); }},
      {Status::interrupted, [&](levin::Run& /*run*/) { source.request_stop(); }}};
  for (const auto& [status, stop] : stops) {
    WatchedRun life;
    life.job.options.handle_signals = true;
    const Result result =
        life.job.fit({life.spy("a"), life.spy("b"), at("step_end", 1, stop)}, source.get_token());
    EXPECT_EQ(result.status, status);
    EXPECT_EQ(result.step, status == Status::finished ? 9 : 1);
    EXPECT_EQ(life.events, kWholeLife);
    EXPECT_EQ(environment_variable("XLA_USE_BF16"), "earlier");
  }
  unsetenv("XLA_USE_BF16");
}

volatile std::sig_atomic_t host_handler_calls = 0;

TEST(Signals, AreCaughtOnlyWhenAskedAndTheEarlierHandlerComesBack) {
  const auto earlier =
      std::signal(SIGINT, [](int /*signal*/) { host_handler_calls = host_handler_calls + 1; });
  const auto ctrl_c = at("step_start", 4, [](levin::Run& /*run*/) { std::raise(SIGINT); });
  const TempDir dir;
  EXPECT_EQ(PointJob().fit({ctrl_c}).status, Status::finished);
  EXPECT_EQ(host_handler_calls, 1);

  PointJob job(dir.path());
  job.options.handle_signals = true;
  const Result result = job.fit({ctrl_c});
  EXPECT_EQ(result.status, Status::interrupted);
  EXPECT_EQ(result.signal, SIGINT);
  EXPECT_THAT(names_in(dir / "checkpoints"), ElementsAre("step-00000005"));
  EXPECT_EQ(host_handler_calls, 1);
  std::raise(SIGINT);
  EXPECT_EQ(host_handler_calls, 2);
  EXPECT_EQ(job.fit().status, Status::finished);
  std::signal(SIGINT, earlier);
}

TEST(SignalsDeathTest, ASecondOneExitsAtOnce) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  PointJob job;
  job.options.handle_signals = true;
  const auto twice = at("step_end", 1, [](levin::Run& /*run*/) {
    std::raise(SIGTERM);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    std::raise(SIGTERM);
  });
  EXPECT_EXIT(job.fit({twice}), ::testing::ExitedWithCode(143), "");
}

}  // namespace
}  // namespace levin::testing
