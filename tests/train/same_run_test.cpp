// A folder resumes its own run, also when that has grown longer, and no other.

#include "train/trainer_support.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// As a user writes it, with no fingerprint.
struct Pairs : Dataset {
  std::int64_t size() const override { return 300; }
  Example get(std::int64_t index, const Pass& /*pass*/) const override {
    const float x = static_cast<float>(index) / 300;
    return {.values = {{"x", std::vector{x, 1 - x}}, {"y", std::vector{index == changed ? 0 : 3 * x}}}};
  }

  std::int64_t changed = -1;
};

struct PairStream : ExampleStream {
  void restart(const Pass& /*pass*/) override {
    read = 0;
    ++passes;
  }
  std::optional<Example> next() override {
    return read < length ? std::optional(pairs.get(read++, {})) : std::nullopt;
  }

  Pairs pairs;
  std::int64_t length = 100;
  std::int64_t read = 0;
  int passes = 0;
};

struct Regressor {
  Scope scope;
  double rate = 0.1;
  bool logs = false;
  Linear encoder{scope / "encoder", 2, 4};
  Linear head{scope / "head", 4, 1};

  Loss loss(Step& step, const Batch& batch) const {
    const Tensor y = head(dropout(step, scope / "dropout", tanh(encoder(batch["x"])), rate));
    if (logs) step.log("error", mean(abs(y - batch["y"])));
    return mean(square(y - batch["y"]));
  }
};

class SameRun : public ::testing::Test {
 protected:
  Result fit(const Parameters& parameters, const std::vector<std::shared_ptr<Callback>>& callbacks = {}) {
    options.callbacks = callbacks;
    const Regressor model{parameters.root(), rate, logs};
    const Trainer trainer(options);
    return uses_stream ? trainer.fit(model, AdamW{}, stream, validation)
                       : trainer.fit(model, AdamW{}, train, validation);
  }

  std::string refusal(const Parameters& parameters = Parameters()) {
    return error_from<InputError>([&] { fit(parameters); });
  }

  NamedArrays weights_after_fit() {
    const Parameters parameters;
    EXPECT_EQ(fit(parameters).status, Status::finished);
    return parameters.get_all();
  }

  TempDir dir;
  TrainerOptions options{.max_epochs = 2,
                         .batch_size = 50,
                         .accelerator = {.kind = AcceleratorKind::cpu, .threads = 1},
                         .output = dir / "run"};
  Pairs train;
  Pairs validation;
  PairStream stream;
  bool uses_stream = false;
  double rate = 0.1;
  bool logs = false;
};

TEST_F(SameRun, OneOtherExampleIsRefused) {
  const NamedArrays weights = weights_after_fit();
  train.changed = 217;
  EXPECT_THAT(refusal(), HasSubstr("the training examples had the hash"));
  std::swap(train, validation);
  EXPECT_THAT(refusal(),
              AllOf(HasSubstr("the validation examples had"), Not(HasSubstr("training examples"))));
  validation = {};
  EXPECT_EQ(weights_after_fit(), weights);
}

TEST_F(SameRun, AnotherStreamIsRefusedAndANewRunReadsNothingTwice) {
  uses_stream = true;
  const NamedArrays weights = weights_after_fit();
  EXPECT_EQ(stream.passes, 2);
  EXPECT_EQ(weights_after_fit(), weights);
  for (const int changed : {7, 99}) {
    stream.pairs.changed = changed;
    EXPECT_THAT(refusal(), HasSubstr("the stream has changed in its first 100 examples"));
  }
  stream.pairs.changed = -1;
  for (const int length : {50, 101}) {
    stream.length = length;
    EXPECT_THAT(refusal(), HasSubstr("the stream has changed"));
  }
}

TEST_F(SameRun, OtherStartingWeightsAreRefusedAndLeftAsTheyAre) {
  const auto with_encoder = [](float value) {
    Parameters parameters;
    const Regressor model{parameters.root()};
    parameters.set("encoder.weight", Array(std::vector(8, value), {4, 2}));
    parameters.freeze("encoder");
    return parameters;
  };
  fit(with_encoder(0.5));
  const Parameters other = with_encoder(0.25);
  EXPECT_THAT(refusal(other), HasSubstr("the starting weights had the hash"));
  EXPECT_EQ(other.get_all(), with_encoder(0.25).get_all());
  EXPECT_EQ(fit(with_encoder(0.5)).status, Status::finished);

  options.output = dir / "seeded";
  fit(Parameters(1));
  const Parameters second(2);
  EXPECT_THAT(refusal(second), HasSubstr("the starting weights"));
  options.start_over = true;
  fit(second);
  options.start_over = false;
  EXPECT_EQ(fit(Parameters(2)).status, Status::finished);
}

TEST_F(SameRun, WeightsThatCameFromTheRunResumeIt) {
  options.checkpoints.every_steps = 4;
  const Parameters kept;
  fit(kept, {interrupt_at(3)});
  EXPECT_THROW(fit(kept, {crash_at(6)}), Error);
  fit(kept, {interrupt_at(7)});

  Parameters loaded;
  const Regressor model{loaded.root()};
  loaded.load(latest_weights(options.output).value());
  fit(loaded);

  options.output = dir / "unbroken";
  EXPECT_EQ(weights_after_fit(), loaded.get_all());
  EXPECT_THAT(refusal(kept), HasSubstr("the starting weights")) << "they came from the run in another folder";
}

TEST_F(SameRun, AnotherLossIsRefusedButAnotherLogIsNot) {
  fit(Parameters(), {interrupt_at(3)});
  rate = 0.2;
  EXPECT_THAT(refusal(), HasSubstr("the loss's operations"));
  rate = 0.1;
  logs = true;
  EXPECT_TRUE(fit(Parameters()).metrics.contains("error"));
}

TEST_F(SameRun, ARecordThatIdentifiesTheModelTakesThePlaceOfItsHashes) {
  options.record.identifies_model = true;
  fit(Parameters(1), {interrupt_at(3)});
  EXPECT_EQ(fit(Parameters(2)).status, Status::finished);
}

TEST_F(SameRun, AFinishedRunGoesOnForMoreEpochsToTheBytesOfAnUnbrokenOne) {
  options.schedule = constant_schedule(3);
  for (const bool is_stream : {false, true}) {
    uses_stream = is_stream;
    options.output = dir / (is_stream ? "stream" : "dataset");
    const std::filesystem::path output = options.output;
    options.max_epochs = 2;
    const NamedArrays first = weights_after_fit();
    options.max_epochs = 4;
    EXPECT_EQ(fit(Parameters(), {interrupt_at(is_stream ? 5 : 13)}).status, Status::interrupted);
    const NamedArrays longer = weights_after_fit();
    EXPECT_NE(longer, first);
    options.max_epochs = 3;
    EXPECT_THAT(refusal(),
                AllOf(HasSubstr(is_stream ? "epochs was 4" : "steps was 24"), Not(HasSubstr("schedule"))));

    options.max_epochs = 4;
    options.output = output.string() + " unbroken";
    EXPECT_EQ(weights_after_fit(), longer);
    EXPECT_EQ(logged_rows(options.output), logged_rows(output));
  }
}

TEST_F(SameRun, ItDoesNotGoOnWhereTheRateWouldJump) {
  options.schedule = linear_schedule();
  const NamedArrays weights = weights_after_fit();
  options.max_epochs = 4;
  EXPECT_THAT(refusal(),
              HasSubstr("steps was 12; now it is 24, and the schedule depends on that: its factor in "
                        "step 12 was 0.0833, and would now be 0.542"));
  options.schedule = constant_schedule();
  EXPECT_THAT(refusal(), HasSubstr("schedule was"));
  options.schedule = linear_schedule();
  options.max_epochs = 2;
  EXPECT_EQ(weights_after_fit(), weights);
}

TEST_F(SameRun, ARunThatStoppedEarlyStaysStopped) {
  fit(Parameters(), {at("step_end", 5, [](levin::Run& run) { run.request_stop(Status::early_stopped); })});
  options.max_epochs = 4;
  const Result result = fit(Parameters());
  EXPECT_EQ(result.status, Status::early_stopped);
  EXPECT_EQ(result.step, 5);
}

}  // namespace
}  // namespace levin::testing
