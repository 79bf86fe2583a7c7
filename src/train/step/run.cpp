#include "levin/run.hpp"

#include <atomic>
#include <utility>

#include "core/fail.hpp"
#include "core/model_turn.hpp"
#include "train/step/run_resources.hpp"

namespace levin::train {

// A run whose caller brings the batches.
struct OwnLoop : RunResources {
  OwnLoop(const RunOptions& run, Model model, std::optional<Optimizer> optimizer, UpdateOptions update)
      : RunResources(run, std::move(model), std::move(optimizer), std::move(update)),
        on_warning(run.on_warning) {
    for (const std::string& warning : info().warnings) send_warning(on_warning, warning);
  }

  CompiledModel& compiled_for(Purpose purpose, std::span<const Example> batch) {
    settle_precision(purpose, [&] { return std::vector(batch.begin(), batch.end()); });
    return compiled_model();
  }

  PreparedBatch prepare(Purpose purpose, std::span<const Example> batch) {
    CompiledModel& model = compiled_model();
    PreparedBatch prepared = model.prepare(batch);
    if (model.traits().has_flash_attention && !has_warned_of_cudnn) {
      const std::string refusal = model.refusal_of_flash_attention(purpose, prepared);
      if (!refusal.empty() && !has_warned_of_cudnn.exchange(true))
        send_warning(on_warning, cudnn_warning(refusal));
    }
    return prepared;
  }

  WarningSink on_warning;
  std::atomic<bool> has_warned_of_cudnn = false;  // Threads may share a Predictor.
};

}  // namespace levin::train

namespace levin {

struct TrainingStep::State {
  State(Model model, Optimizer optimizer, const RunOptions& run, UpdateOptions update)
      : learning_rate(optimizer.learning_rate()),
        chooses_parts(update.accumulate == UpdateOptions::kFewestParts),
        resources(run, std::move(model), std::move(optimizer), std::move(update)) {}

  ~State() {
    try {
      warn_of_skipped_step();
    } catch (...) {  // NOLINT(bugprone-empty-catch): as with the errors of the teardown
    }
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  void warn_of_skipped_step() {
    const auto step = last && !is_skipping_known ? last->fetch().first_skipped_step : std::nullopt;
    if (!step) return;
    is_skipping_known = true;
    train::send_warning(
        resources.on_warning,
        fmt::format("the loss or its gradient was not finite at step {}, so that step made no update",
                    *step));
  }

  double learning_rate;
  bool chooses_parts;
  train::OwnLoop resources;
  bool is_skipping_known = false;  // To the caller.
  std::int64_t steps = 0;
  std::optional<train::PendingStep> last;
};

TrainingStep::TrainingStep(Model model, Optimizer optimizer, const RunOptions& run, UpdateOptions update)
    : state_(std::make_unique<State>(std::move(model), std::move(optimizer), run, std::move(update))) {}

TrainingStep::~TrainingStep() = default;
TrainingStep::TrainingStep(TrainingStep&& other) noexcept = default;
TrainingStep& TrainingStep::operator=(TrainingStep&& other) noexcept = default;

TrainingStep::State& TrainingStep::state() const {
  if (!state_) refuse("this TrainingStep is closed, or was moved from");
  return *state_;
}

void TrainingStep::operator()(std::span<const Example> batch, double rate_factor) {
  State& run = state();
  train::CompiledModel& compiled_model = run.resources.compiled_for(train::Purpose::train, batch);
  if (run.chooses_parts && run.steps == 0) compiled_model.choose_parts(batch);
  compiled_model.enter(run.steps + 1);
  const train::PreparedBatch prepared = run.resources.prepare(train::Purpose::train, batch);
  run.last = compiled_model.train(prepared, run.steps + 1, run.learning_rate * rate_factor);
  ++run.steps;
}

MetricValues TrainingStep::metrics() const {
  const auto& last = state().last;
  if (!last) refuse("there are no metrics before the first step");
  train::StepOutcome outcome = last->fetch();
  if (outcome.first_skipped_step) state().warn_of_skipped_step();
  outcome.metrics.emplace("gradient_norm", outcome.gradient_norm);
  if (outcome.loss_scale) outcome.metrics.emplace("loss_scale", *outcome.loss_scale);
  return std::move(outcome.metrics);
}

std::optional<std::int64_t> TrainingStep::first_skipped_step() const {
  const auto& last = state().last;
  const auto step = last ? last->fetch().first_skipped_step : std::nullopt;
  if (step) state().is_skipping_known = true;
  return step;
}

MetricValues TrainingStep::evaluate(std::span<const Example> batch) {
  train::CompiledModel& compiled_model = state().resources.compiled_for(train::Purpose::evaluate, batch);
  train::Tally tally;
  compiled_model.evaluate(state().resources.prepare(train::Purpose::evaluate, batch), tally);
  return tally.compute();
}

const RunInfo& TrainingStep::info() const { return state().resources.info(); }

void TrainingStep::close() {
  if (const std::unique_ptr<State> run = std::move(state_)) {
    run->warn_of_skipped_step();
    run->last.reset();
    run->resources.close();
  }
}

struct Predictor::State {
  State(const RunOptions& run, Model model) : resources(run, std::move(model), std::nullopt, {}) {}

  train::OwnLoop resources;
  std::atomic<std::int64_t> calls = 0;
};

Predictor::Predictor(Model model, const RunOptions& run)
    : state_(std::make_unique<State>(run, std::move(model))) {}

Predictor::~Predictor() = default;
Predictor::Predictor(Predictor&& other) noexcept = default;
Predictor& Predictor::operator=(Predictor&& other) noexcept = default;

Predictor::State& Predictor::state() const {
  if (!state_) refuse("this Predictor is closed, or was moved from");
  return *state_;
}

std::vector<Prediction> Predictor::operator()(std::span<const Example> batch) const {
  State& run = state();
  if (batch.empty()) return {};
  train::CompiledModel& compiled_model = run.resources.compiled_for(train::Purpose::predict, batch);
  if (compiled_model.traits().hosts > 1) ModelTurn::wait();  // Hosts prepare a batch together.
  train::PreparedBatch prepared = run.resources.prepare(train::Purpose::predict, batch);
  prepared.number = run.calls++;
  return compiled_model.predict(prepared);
}

Prediction Predictor::operator()(const Example& example) const {
  return std::move((*this)(std::span(&example, 1)).front());
}

const RunInfo& Predictor::info() const { return state().resources.info(); }

void Predictor::close() {
  if (const std::unique_ptr<State> run = std::move(state_)) run->resources.close();
}

}  // namespace levin
