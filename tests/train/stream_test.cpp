#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

struct StreamJob {
  explicit StreamJob(const std::filesystem::path& output = {}) : job(output) {
    job.options.shuffle = false;
    job.options.schedule = constant_schedule(2);
  }

  Result fit(const std::vector<std::shared_ptr<Callback>>& callbacks = {}) {
    Parameters parameters;
    TrainerOptions options = job.options;
    options.callbacks = callbacks;
    PointStream stream(size);
    Result result =
        Trainer(options).fit(PointClassifier{parameters.root()}, job.optimizer, stream, job.validation);
    weights = parameters.get_all();
    return result;
  }

  PointJob job;
  std::int64_t size = 10;
  NamedArrays weights;
};

std::shared_ptr<Callback> note_hooks(std::vector<std::string>& hooks) {
  return std::make_shared<Spy>([&](const std::string& hook, Run& run) {
    hooks.push_back(fmt::format("{} {} {}", hook, run.state().step, run.state().epoch));
  });
}

TEST(Stream, TrainsAsTheSameExamplesInADatasetDo) {
  const std::vector<std::function<void(TrainerOptions&)>> changes{
      [](TrainerOptions& /*own*/) {},
      [](TrainerOptions& own) { own.drop_last = true; },
      [](TrainerOptions& own) { own.batch_size = 5; },
      [](TrainerOptions& own) { own.max_epochs = 0; },
      [](TrainerOptions& own) { own.limit_train_batches = 2; },
      [](TrainerOptions& own) { own.find_rate = true; },
      [](TrainerOptions& own) { own.max_steps = 7, own.schedule = linear_schedule(0.2); }};
  for (const auto& change : changes) {
    StreamJob streamed;
    change(streamed.job.options);
    std::vector<std::string> hooks;
    std::vector<std::string> expected;
    EXPECT_EQ(streamed.fit({note_hooks(hooks)}).metrics, streamed.job.fit({note_hooks(expected)}).metrics);
    EXPECT_EQ(streamed.weights, streamed.job.weights);
    EXPECT_EQ(hooks, expected);
  }
}

TEST(Stream, ResumesToTheSameBytesFromAnyStep) {
  const TempDir dir;
  StreamJob unbroken(dir / "unbroken");
  unbroken.fit();
  StreamJob broken(dir / "broken");
  for (int step = 1; step <= 9; ++step) EXPECT_EQ(broken.fit({interrupt_at(step)}).step, step);
  for (int again = 0; again < 2; ++again) {
    EXPECT_EQ(broken.fit().status, Status::finished);
    EXPECT_EQ(broken.weights, unbroken.weights);
  }
  EXPECT_EQ(logged_rows(dir / "broken"), logged_rows(dir / "unbroken"));
}

TEST(Stream, MayBeEndless) {
  StreamJob endless;
  endless.size = INT64_MAX;
  endless.job.options.max_steps = 20;
  EXPECT_EQ(endless.fit().step, 20);
}

TEST(Stream, RefusesWhatItCannotDo) {
  const TempDir dir;
  StreamJob streamed(dir / "run");
  streamed.fit({interrupt_at(2)});
  streamed.size = 5;
  EXPECT_THAT(error_from<InputError>([&] { streamed.fit(); }),
              HasSubstr("has changed in its first 8 examples"));
  EXPECT_THAT(error_from<InputError>([] {
                PointStream stream(5);
                stream.skip(8);
              }),
              HasSubstr("ended after 5 examples, but the run had read 8"));
  streamed.job.options.output.clear();
  streamed.size = 0;
  EXPECT_THAT(error_from<InputError>([&] { streamed.fit(); }), HasSubstr("has no examples"));
  for (const Schedule& schedule : {linear_schedule(), constant_schedule(0.1)}) {
    streamed.job.options.schedule = schedule;
    EXPECT_THAT(error_from<InputError>([&] { streamed.fit(); }), HasSubstr("set max_steps"));
  }
}

}  // namespace
}  // namespace levin::testing
