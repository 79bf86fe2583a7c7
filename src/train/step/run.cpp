#include "levin/run.hpp"

#include <utility>

#include "core/fail.hpp"
#include "core/model_turn.hpp"
#include "train/step/cudnn_warning.hpp"
#include "train/step/run_resources.hpp"

namespace levin {

struct TrainingStep::State {
  State(Model model, Optimizer optimizer, const RunOptions& run, UpdateOptions update)
      : learning_rate(optimizer.learning_rate()),
        chooses_parts(update.accumulate == UpdateOptions::kFewestParts),
        resources(run, std::move(model), std::move(optimizer), std::move(update)),
        cudnn_warning(run.on_warning) {}

  double learning_rate;
  bool chooses_parts;
  train::RunResources resources;
  train::CudnnWarning cudnn_warning;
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
  train::CompiledModel& compiled_model = run.resources.compiled_model();
  if (run.chooses_parts && run.steps == 0) compiled_model.choose_parts(batch);
  compiled_model.enter(run.steps + 1);
  const train::PreparedBatch prepared = compiled_model.prepare(batch);
  run.cudnn_warning.check(compiled_model, train::Purpose::train, prepared);
  run.last = compiled_model.train(prepared, run.steps + 1, run.learning_rate * rate_factor);
  ++run.steps;
}

MetricValues TrainingStep::metrics() const {
  const auto& last = state().last;
  if (!last) refuse("there are no metrics before the first step");
  train::StepOutcome outcome = last->fetch();
  outcome.metrics.emplace("gradient_norm", outcome.gradient_norm);
  if (outcome.loss_scale) outcome.metrics.emplace("loss_scale", *outcome.loss_scale);
  return std::move(outcome.metrics);
}

std::optional<std::int64_t> TrainingStep::first_skipped_step() const {
  const auto& last = state().last;
  return last ? last->fetch().first_skipped_step : std::nullopt;
}

MetricValues TrainingStep::evaluate(std::span<const Example> batch) {
  train::CompiledModel& compiled_model = state().resources.compiled_model();
  train::Tally tally;
  const train::PreparedBatch prepared = compiled_model.prepare(batch);
  state().cudnn_warning.check(compiled_model, train::Purpose::evaluate, prepared);
  compiled_model.evaluate(prepared, tally);
  return tally.compute();
}

const RunInfo& TrainingStep::info() const { return state().resources.info(); }

void TrainingStep::close() {
  if (const std::unique_ptr<State> run = std::move(state_)) {
    run->last.reset();
    run->resources.close();
  }
}

struct Predictor::State : train::RunResources {
  State(const RunOptions& run, Model model)
      : RunResources(run, std::move(model), std::nullopt, {}), cudnn_warning(run.on_warning) {}

  train::CudnnWarning cudnn_warning;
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
  train::CompiledModel& compiled_model = state().compiled_model();
  if (batch.empty()) return {};
  if (compiled_model.traits().hosts > 1) ModelTurn::wait();  // Hosts prepare a batch together.
  const train::PreparedBatch prepared = compiled_model.prepare(batch);
  state().cudnn_warning.check(compiled_model, train::Purpose::predict, prepared);
  return compiled_model.predict(prepared);
}

Prediction Predictor::operator()(const Example& example) const {
  return std::move((*this)(std::span(&example, 1)).front());
}

const RunInfo& Predictor::info() const { return state().info(); }

void Predictor::close() {
  if (const std::unique_ptr<State> run = std::move(state_)) run->close();
}

}  // namespace levin
