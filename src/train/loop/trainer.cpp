#include "levin/trainer.hpp"

#include "core/fail.hpp"
#include "train/loop/fit.hpp"
#include "train/loop/monitor.hpp"
#include "train/loop/trainer_run.hpp"
#include "train/step/agreement.hpp"

namespace levin {
namespace {

using train::PreparedBatch;
using train::TrainerRun;

template <class Number>
void expect_at_least(int least, Number value, std::string_view name) {
  if (!(value >= least)) refuse("TrainerOptions::{} must be at least {}, not {}", name, least, value);
}

void check(const TrainerOptions& options) {
  expect_at_least(0, options.max_steps, "max_steps");
  expect_at_least(0, options.max_epochs, "max_epochs");
  expect_at_least(0, options.max_time.count(), "max_time");
  expect_at_least(1, options.batch_size, "batch_size");
  expect_at_least(0, options.evaluation_batch_size, "evaluation_batch_size");
  expect_at_least(0, options.validate_every, "validate_every");
  expect_at_least(0, options.sanity_batches, "sanity_batches");
  expect_at_least(0, options.limit_train_batches, "limit_train_batches");
  expect_at_least(0, options.limit_evaluation_batches, "limit_evaluation_batches");
  expect_at_least(1, options.log_every, "log_every");
  expect_at_least(0, options.checkpoints.every_steps, "checkpoints.every_steps");
  expect_at_least(0, options.checkpoints.every_time.count(), "checkpoints.every_time");
  expect_at_least(1, options.checkpoints.keep, "checkpoints.keep");
  expect_at_least(1, options.checkpoints.keep_best, "checkpoints.keep_best");
  if (!options.schedule)
    refuse("TrainerOptions::schedule is empty; use constant_schedule() for a fixed rate");
  if (options.monitor) train::goal_of(*options.monitor);
  if (options.restore_best && !options.monitor) {
    refuse("TrainerOptions::restore_best needs a monitor, to say which validation is best");
  }
  if (options.checkpoints.keep_best > 1 && !options.monitor)
    refuse("TrainerOptions::checkpoints.keep_best needs a monitor, to say which validations are best");
  if (options.output.empty() && !options.checkpoints.folder.empty()) {
    refuse(
        "a folder for checkpoints (`checkpoints.folder`) needs an output folder (`output`) too: without one, "
        "nothing is written");
  }
}

void reduce_to_trial(TrainerOptions& options) {
  options.max_steps = options.limit_evaluation_batches = 1;
  options.sanity_batches = 0;
  options.find_rate = false;
  options.output.clear();
  options.checkpoints.folder.clear();
}

// A run that does not train.
Result run_without_training(Stage stage, const TrainerOptions& options, const Model& model,
                            const Dataset& data, const std::stop_token& stop,
                            const std::function<Result(TrainerRun&)>& body) {
  return train::with_workers(options, [&](workers::MpiGroup* group) {
    TrainerRun run(stage, options, model, std::nullopt, stop, group);
    run.settle_precision([&] { return train::Batches::for_evaluation(data, options).stand_ins(); });
    return run.execute(options.callbacks, [&] { return body(run); });
  });
}

Result pass_over(TrainerRun& run, const Dataset& data, const TrainerOptions& options,
                 const std::function<void(const PreparedBatch&)>& use) {
  if (run.group().size() > 1) run.expect_same_workers(options, {{"the data", train::describe_data(data)}});
  const auto batches = train::Batches::for_evaluation(data, options);
  run.notify(&Callback::on_start);
  const bool whole = run.for_each_batch(batches, [&](const PreparedBatch& batch) {
    // The weights that a model reads are known only once it has been traced.
    if (run.state().examples_done == 0 && run.group().size() > 1) run.expect_same_model(batch);
    use(batch);
  });
  Result result = run.result(whole ? Status::finished : run.stop_request().value_or(Status::interrupted));
  result.examples = run.state().examples_done;
  return result;
}

Result evaluate(Stage stage, const TrainerOptions& options, const Model& model, const Dataset& data,
                const std::stop_token& stop) {
  if (data.size() <= 0) refuse("the data to evaluate on has no examples");
  return run_without_training(stage, options, model, data, stop, [&](TrainerRun& run) {
    train::Tally tally;
    Result result = pass_over(
        run, data, options, [&](const PreparedBatch& batch) { run.compiled_model().evaluate(batch, tally); });
    if (result.examples > 0) run.mutable_state().metrics = result.metrics = tally.compute();
    result.tracked = tally.metrics();
    return result;
  });
}

struct NoModel {
  static Tensor forward(Step& /*step*/, const Batch& /*batch*/) { return {}; }
};

}  // namespace

std::string_view to_string(Status status) {
  switch (status) {
    case Status::finished: return "finished";
    case Status::early_stopped: return "early_stopped";
    case Status::interrupted: return "interrupted";
    case Status::time_limit: return "time_limit";
  }
  return "unknown";
}

void Run::set_rate_factor(double /*factor*/) { refuse("only a run of Trainer::fit has a rate to change"); }

Trainer::Trainer(TrainerOptions options) : options_(std::move(options)) {
  check(options_);
  if (options_.trial_run) reduce_to_trial(options_);
}

Result Trainer::fit(const Model& model, const Optimizer& optimizer, const Dataset& train,
                    const std::stop_token& stop) const {
  return train::fit(model, {options_, optimizer, train, nullptr}, stop);
}

Result Trainer::fit(const Model& model, const Optimizer& optimizer, const Dataset& train,
                    const Dataset& validation, const std::stop_token& stop) const {
  return train::fit(model, {options_, optimizer, train, &validation}, stop);
}

Result Trainer::fit(const Model& model, const Optimizer& optimizer, ExampleStream& train,
                    const std::stop_token& stop) const {
  return train::fit(model, {options_, optimizer, train, nullptr}, stop);
}

Result Trainer::fit(const Model& model, const Optimizer& optimizer, ExampleStream& train,
                    const Dataset& validation, const std::stop_token& stop) const {
  return train::fit(model, {options_, optimizer, train, &validation}, stop);
}

void Trainer::prepare(const std::function<void()>& work) const {
  workers::MpiGroup::together(options_.workers, [&](workers::MpiGroup* group) {
    if (group != nullptr) return train::leader_first(*group, work);
    // Only libtpu can tell whether there are other hosts. A TPU that is busy is left for the run to report,
    // which first looks whether its folder is in use.
    const DeviceSurvey survey = survey_devices(options_.accelerator);
    if (survey.selected != AcceleratorKind::tpu || !survey.problem.empty()) return work();
    train::RunResources run({.accelerator = options_.accelerator, .precision = options_.precision}, NoModel(),
                            std::nullopt, {}, train::partners_for(options_, nullptr));
    train::leader_first(run.group(), work);
    run.close();
  });
}

Result Trainer::validate(const Model& model, const Dataset& data, const std::stop_token& stop) const {
  return evaluate(Stage::validate, options_, model, data, stop);
}

Result Trainer::test(const Model& model, const Dataset& data, const std::stop_token& stop) const {
  return evaluate(Stage::test, options_, model, data, stop);
}

Result Trainer::predict(const Model& model, const Dataset& data, const PredictionSink& sink,
                        const std::stop_token& stop) const {
  TrainerOptions options = options_;
  if (!options.trial_run) options.limit_evaluation_batches = 0;
  return run_without_training(Stage::predict, options, model, data, stop, [&](TrainerRun& run) {
    std::int64_t index = 0;
    return pass_over(run, data, options, [&](const PreparedBatch& batch) {
      for (Prediction& prediction : run.compiled_model().predict(batch)) sink(index++, std::move(prediction));
    });
  });
}

}  // namespace levin
