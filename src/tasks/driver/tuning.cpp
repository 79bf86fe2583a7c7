#include "tasks/driver/tuning.hpp"

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "models/family.hpp"
#include "tasks/driver/run_output.hpp"
#include "tasks/driver/trend.hpp"
#include "tasks/driver/warmup.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

std::string long_rows_warning(std::int64_t rows, const models::HeadInfo& head) {
  if (!head.reads_windows) return truncation_warning(rows, head.sequence_length);
  return fmt::format(
      "Rows of which training reads {} tokens, evenly spaced: {}. The final figures and all answers are from "
      "whole texts",
      kMostRowTokens, rows);
}

}  // namespace

using models::kRefitFolder;

Tuning::Tuning(Task& task, TaskPlan plan, TrainingOptions training, Optimizer optimizer,
               models::SavedModel start)
    : task_(&task),
      plan_(std::move(plan)),
      training_(std::move(training)),
      optimizer_(std::move(optimizer)),
      start_(std::move(start)),
      validated_{start_.config, start_.tokenizer} {}

std::pair<std::unique_ptr<TaskDataset>, std::unique_ptr<TaskDataset>> Tuning::datasets() {
  auto train = task_->dataset(Split::train, start_);
  auto validation = task_->dataset(Split::validation, start_);
  if (plan_.trims_words) used_words_ = UsedWords(start_, {train.get(), validation.get()});
  return {as_trained(std::move(train)), as_trained(std::move(validation))};
}

void Tuning::expect_same_run() {
  const auto [train, validation] = datasets();
  levin::expect_same_run(validating_trainer(train->size()), optimizer_, *train,
                         plan_.validates ? validation.get() : nullptr);
}

void Tuning::run(bool the_first) {
  const auto [train, validation] = datasets();
  if (the_first) expect_whole_warmup(training_, train->size());
  truncated_rows_ = train->truncated() + validation->truncated();

  TrainerOptions trainer = validating_trainer(train->size());
  Parameters parameters(trainer.seed);
  const Model network = build(parameters);
  LoadReport report = start_.load_into(parameters);
  if (plan_.has_initial_head) report.newly_made.clear();
  if (the_first) {
    say(fmt::format("{} rows to train on, and {} to validate on", train->size(), validation->size()));
    if (truncated_rows_ > 0) warn(training_, {long_rows_warning(truncated_rows_, start_.head)});
    for (const std::string& line : models::describe(report)) say(line);
  }
  start_head(parameters, Split::train, trainer);
  if (!plan_.refits) start_.weights.clear();

  const auto trend = std::make_shared<Trend>();
  trainer.callbacks.insert(trainer.callbacks.begin(), trend);
  result_ = plan_.validates ? Trainer(trainer).fit(network, optimizer_, *train, *validation, training_.stop)
                            : Trainer(trainer).fit(network, optimizer_, *train, training_.stop);
  was_improving_ = trend->was_improving();
  validated_ = finished_model(parameters);
  if (plan_.refits && is_complete(result_)) {
    result_.best = {result_.step, result_.metrics.at(plan_.monitor.metric)};
    fingerprint_ = checksum(fmt::format("{} {} {}", fingerprint_of(validated_.weights), train->fingerprint(),
                                        validation->fingerprint()));
  }
}

std::optional<Result> Tuning::finish(Seconds max_time) {
  const bool is_first_worker = result_.info.rank == 0;
  const Correction correction = task_->calibrate(tuned_models(), is_first_worker);
  if (correction) correction(validated_);
  // A callback that stopped the first run early would have no validation to stop the second by.
  if (plan_.refits && result_.status == Status::finished) return refit(correction, max_time);
  return std::nullopt;
}

TunedModels Tuning::tuned_models() const {
  return {.validated = validated_,
          .saved = refitted_ ? *refitted_ : validated_,
          .inference = {.run = {trainer().accelerator, trainer().precision},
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
  trainer.restore_best = false;
  // The rate that was validated serves again.
  trainer.find_rate = false;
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

Result Tuning::refit(const Correction& correction, Seconds max_time) {
  TrainerOptions trainer = refitting_trainer(max_time);
  const auto rows = as_trained(task_->dataset(Split::all, start_));
  say(fmt::format("Training again, on all {} rows", rows->size()));
  Parameters parameters(trainer.seed);
  const Model network = build(parameters);
  start_.load_into(parameters);
  start_head(parameters, Split::all, trainer);
  Result result = Trainer(trainer).fit(network, optimizer_, *rows, training_.stop);
  // Until this run is complete, the first one's model is the better one.
  if (!is_complete(result)) return result;
  refitted_ = finished_model(parameters);
  if (correction) correction(*refitted_);
  return result;
}

void Tuning::say(const std::string& line) const {
  if (training_.on_message) training_.on_message(line);
}

}  // namespace levin::tasks
