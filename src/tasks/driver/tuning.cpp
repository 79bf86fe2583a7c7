#include "tasks/driver/tuning.hpp"

#include <algorithm>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "core/random.hpp"
#include "models/family.hpp"
#include "tasks/driver/frozen_layers.hpp"
#include "tasks/driver/run_output.hpp"
#include "tasks/driver/selection.hpp"
#include "tasks/driver/trend.hpp"
#include "tasks/driver/warmup.hpp"
#include "tasks/heads/frozen_pass.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

using models::kRefitFolder;

std::string long_rows_warning(std::int64_t rows, const models::HeadInfo& head) {
  if (!head.reads_windows) return truncation_warning(rows, head.sequence_length);
  return fmt::format(
      "Rows of which training reads {} tokens, evenly spaced: {}. The final figures and all answers are from "
      "whole texts",
      kMostRowTokens, rows);
}

// A new optimizer's first steps are all of full size, so a refit of few steps must take small ones.
Schedule continuing_schedule() {
  constexpr double kRate = 0.5;
  constexpr double kEnoughSteps = 25;
  return [linear = linear_schedule(0.1)](std::int64_t done, std::int64_t total) {
    return kRate * std::min(static_cast<double>(total) / kEnoughSteps, 1.0) * linear(done, total);
  };
}

bool needs_validation(const std::shared_ptr<Callback>& callback) {
  return callback && callback->needs_validation();
}

void add_drawn(Selection& selection, const Dataset& examples, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i)
    selection.add(examples, random::shuffled_index(0, i % examples.size(), examples.size()));
}

}  // namespace

Tuning::Tuning(Task& task, TaskPlan plan, TrainingOptions training, Optimizer optimizer,
               models::SavedModel start)
    : task_(&task),
      plan_(std::move(plan)),
      training_(std::move(training)),
      optimizer_(std::move(optimizer)),
      start_(std::move(start)),
      validated_{start_.config, start_.tokenizer} {}

void Tuning::make_datasets() {
  auto train = task_->dataset(Split::train, start_);
  auto validation = task_->dataset(Split::validation, start_);
  if (plan_.trims_words) used_words_ = UsedWords(start_, {train.get(), validation.get()});
  train_ = as_trained(std::move(train));
  validation_ = as_trained(std::move(validation));
}

void Tuning::keep_frozen_states() {
  if (plan_.frozen_layers == 0 || !can_keep_states(start_.config, {train_.get(), validation_.get()})) return;
  train_ = with_frozen_states(train_, start_, plan_.frozen_layers, training_);
  validation_ = with_frozen_states(validation_, start_, plan_.frozen_layers, training_);
}

void Tuning::expect_same_run() {
  make_datasets();
  levin::expect_same_run(validating_trainer(train_->size()), optimizer_, *train_,
                         plan_.validates ? validation_.get() : nullptr);
}

void Tuning::run(bool the_first) {
  make_datasets();
  if (the_first) expect_whole_warmup(training_, train_->size());
  truncated_rows_ = train_->truncated() + validation_->truncated();

  TrainerOptions trainer = validating_trainer(train_->size());
  Parameters parameters(trainer.seed);
  const Model network = build(parameters);
  LoadReport report = start_.load_into(parameters);
  if (plan_.has_initial_head) report.newly_made.clear();
  if (the_first) {
    const std::string held = fmt::format(", and {} to validate on", validation_->size());
    say(fmt::format("{} rows to train on{}", train_->size(), plan_.validates ? held : ""));
    if (truncated_rows_ > 0) warn(training_, {long_rows_warning(truncated_rows_, start_.head)});
    for (const std::string& line : models::describe(report)) say(line);
  }
  keep_frozen_states();
  task_->on_examples({start_, train_, validation_});
  start_head(parameters, Split::train, trainer);
  if (!plan_.refits) start_.weights.clear();

  const auto trend = std::make_shared<Trend>();
  trainer.callbacks.insert(trainer.callbacks.begin(), trend);
  result_ = plan_.validates ? Trainer(trainer).fit(network, optimizer_, *train_, *validation_, training_.stop)
                            : Trainer(trainer).fit(network, optimizer_, *train_, training_.stop);
  was_improving_ = trend->was_improving();
  validated_ = finished_model(parameters);
  if (plan_.refits && is_complete(result_)) {
    if (plan_.refit_continues) start_.weights = parameters.get_all();
    result_.best = {result_.step, result_.metrics.at(plan_.monitor.metric)};
    fingerprint_ = checksum(fmt::format("{} {} {}", fingerprint_of(validated_.weights), train_->fingerprint(),
                                        validation_->fingerprint()));
  }
}

std::optional<Result> Tuning::finish(Seconds max_time) {
  const bool is_first_worker = result_.info.rank == 0;
  const Correction correction = task_->calibrate(tuned_models(), is_first_worker);
  if (correction) correction(validated_);
  // A callback that stopped the first run early would have no validation to stop the second by.
  std::optional<Result> result;
  if (plan_.refits && result_.status == Status::finished) result = refit(correction, max_time);
  if (is_first_worker && (!result || is_complete(*result)))
    (refitted_ ? *refitted_ : validated_).in_scope = task_->fit_scope(tuned_models());
  return result;
}

TunedModels Tuning::tuned_models() const {
  return {.validated = validated_,
          .saved = refitted_ ? *refitted_ : validated_,
          .inference = {.run = {.accelerator = trainer().accelerator,
                                .precision = trainer().precision,
                                .on_warning = [](const std::string& /*told_by_the_run*/) {}},
                        .on_message = training_.on_message,
                        .stop = training_.stop,
                        .progress = training_.progress,
                        .on_warning = training_.on_warning,
                        .reads_special_tokens = start_.tokenizer.reads_special_tokens()}};
}

std::unique_ptr<TaskDataset> Tuning::as_trained(std::unique_ptr<TaskDataset> dataset) const {
  return used_words_ ? used_words_->renumbered(std::move(dataset)) : std::move(dataset);
}

TrainerOptions Tuning::validating_trainer(std::int64_t training_rows) const {
  TrainerOptions trainer = training_.trainer;
  if (!plan_.validates && std::erase_if(trainer.callbacks, &needs_validation) > 0)
    warn(training_,
         {"No rows are held out, so callbacks that act on validations, such as stop_early, are left out"});
  if (!plan_.validates) return trainer;
  // A refit cannot validate and so ends at the last step. That is then the step to measure.
  trainer.restore_best = !plan_.refits;
  trainer.monitor = plan_.refits ? std::nullopt : std::optional(plan_.monitor);
  if (plan_.refits) trainer.record.files.emplace_back(kRefitFolder);
  if (trainer.validate_every > 0 || trainer.batch_size < 1) return trainer;

  const std::int64_t per_epoch = divide_up(training_rows, trainer.batch_size);
  const std::int64_t steps = trainer.max_steps > 0 ? trainer.max_steps : trainer.max_epochs * per_epoch;
  if (steps < plan_.least_validations * per_epoch)
    trainer.validate_every = divide_up(steps, std::int64_t{plan_.least_validations});
  return trainer;
}

TrainerOptions Tuning::refitting_trainer(Seconds max_time) const {
  TrainerOptions trainer = training_.trainer;
  trainer.max_time = max_time;
  trainer.monitor.reset();
  std::erase_if(trainer.callbacks, &needs_validation);
  trainer.restore_best = false;
  // The rate that was validated serves again.
  trainer.find_rate = false;
  if (plan_.refit_continues) {
    trainer.max_steps = 0;
    trainer.max_epochs = 1;
    trainer.schedule = continuing_schedule();
  }
  if (result_.found_rate) {
    trainer.schedule = [factor = *result_.found_rate / optimizer_.learning_rate(),
                        schedule = trainer.schedule](std::int64_t done, std::int64_t total) {
      return factor * schedule(done, total);
    };
  }
  trainer.record.title += ", on all rows";
  trainer.record.files.clear();
  trainer.record.fixed[kFirstRunSetting] = to_hex(fingerprint_);
  if (!trainer.checkpoints.folder.empty()) trainer.checkpoints.folder /= kRefitFolder;
  if (trainer.output.empty()) return trainer;

  trainer.output /= kRefitFolder;
  // One that followed a run which has since been started over is of no use.
  const auto earlier = read_record(trainer.output);
  if (earlier && trainer.record.completed(earlier->fixed) != trainer.record.fixed) trainer.start_over = true;
  return trainer;
}

Model Tuning::build(Parameters& parameters) const {
  Model network = task_->build(parameters, start_.config);
  if (plan_.freezes_words) parameters.freeze(family_of(start_.config).names.word_embeddings);
  if (plan_.frozen_layers > 0) freeze_layers(parameters, start_.config, plan_.frozen_layers);
  return network;
}

// A checkpoint brings its own head.
void Tuning::start_head(Parameters& parameters, Split split, const TrainerOptions& trainer) {
  if (!plan_.has_initial_head) return;
  const bool resumes = !trainer.output.empty() && !trainer.start_over && latest_weights(trainer.output);
  if (!resumes) parameters.set_all(task_->initial_head(split));
}

models::SavedModel Tuning::finished_model(const Parameters& parameters) const {
  models::SavedModel model{start_.config, start_.tokenizer, start_.head, parameters.get_all(),
                           start_.other_settings};
  if (used_words_) used_words_->restore(model);
  task_->finish_model(model);
  return model;
}

// The validation rows come half as often as the others did, but once if those did. As many of those go with
// them, or the model would drift towards the few.
std::unique_ptr<Dataset> Tuning::refit_examples() {
  if (!plan_.refit_continues) return as_trained(task_->dataset(Split::all, start_));
  const std::int64_t as_often =
      divide_up(result_.step * trainer().batch_size * validation_->size(), train_->size());
  const std::int64_t count = std::max(as_often / 2, std::min(as_often, validation_->size()));
  auto examples = std::make_unique<Selection>();
  add_drawn(*examples, *validation_, count);
  add_drawn(*examples, *train_, count);
  return examples;
}

std::optional<Result> Tuning::refit(const Correction& correction, Seconds max_time) {
  TrainerOptions trainer = refitting_trainer(max_time);
  const std::unique_ptr<Dataset> rows = refit_examples();
  say(plan_.refit_continues ? fmt::format("Training on, with the {} validation rows too", validation_->size())
                            : fmt::format("Training again, on all {} rows", rows->size()));
  Parameters parameters(trainer.seed);
  const Model network = build(parameters);
  start_.load_into(parameters);
  if (!plan_.refit_continues) start_head(parameters, Split::all, trainer);
  Result result = Trainer(trainer).fit(network, optimizer_, *rows, training_.stop);
  // Until this run is complete, the first one's model is the better one.
  if (!is_complete(result)) return result;
  // The figures are those of the first model, so the saved one must not have been thrown off.
  if (plan_.refit_continues && quiet_trainer(training_).validate(network, *validation_).metrics.at("loss") >
                                   result_.metrics.at("val_loss")) {
    say("That did not help, so the model stays as it was validated");
    return std::nullopt;
  }
  refitted_ = finished_model(parameters);
  if (correction) correction(*refitted_);
  return result;
}

void Tuning::say(const std::string& line) const {
  if (training_.on_message) training_.on_message(line);
}

}  // namespace levin::tasks
