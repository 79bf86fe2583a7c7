#include "train/loop/fit.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/machine.hpp"
#include "train/callbacks/built_in.hpp"
#include "train/files/run_folder.hpp"
#include "train/loop/monitor.hpp"
#include "train/loop/range_test.hpp"
#include "train/loop/run_start.hpp"
#include "train/loop/speed_meter.hpp"
#include "train/loop/trainer_run.hpp"
#include "train/step/agreement.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;

void add_validation(const std::string& set, const Tally& tally, MetricValues& metrics) {
  for (const auto& [name, value] : tally.compute()) {
    const std::string full = set.empty() ? "val_" + name : fmt::format("val_{}_{}", set, name);
    if (!metrics.emplace(full, value).second) refuse("two validation sets give \"{}\": rename one", full);
  }
}

MetricValues joined(MetricValues first, const MetricValues& second) {
  first.insert(second.begin(), second.end());
  return first;
}

// Whether a stop is for good, rather than until the next call.
bool completes(std::optional<Status> stop) {
  return stop == Status::finished || stop == Status::early_stopped;
}

// The training loop. A step is taken, then concluded (validation and log), and then the requests that came
// meanwhile are handled (checkpoint and stop). Checkpoints are taken only there, so a resume starts there
// too.
class FitLoop {
 public:
  FitLoop(const Model& model, const FitInputs& inputs, TrainerRun& run, RunFolder* folder)
      : model_(model),
        inputs_(inputs),
        options_(inputs.options),
        run_(run),
        compiled_model_(run.compiled_model()),
        folder_(folder),
        data_(inputs, run, progress_) {}

  const std::vector<Example>& opening() { return data_.opening(); }

  Result fit() {
    start_or_resume();
    const Status status = progress_.completed ? *progress_.completed : train();
    Result result = run_.result(status);
    result.best = progress_.best;
    if (progress_.completed && options_.restore_best && restore_best())
      result.metrics = progress_.best_metrics;
    result.found_rate = progress_.found_rate;
    compiled_model_.gather_weights();
    if (folder_ != nullptr) folder_->record(result);
    return result;
  }

 private:
  void start_or_resume() {
    if (run_.group().size() > 1) run_.expect_same_workers(options_, shared_settings(inputs_));
    const auto warn = [&](const std::string& line) { run_.warn(line); };
    const fs::path resume = shared_checkpoint(folder_ != nullptr ? folder_->find_resume(warn) : "");
    if (!resume.empty()) {
      SavedState saved = read_state(resume);
      progress_ = std::move(saved.progress);
      lengthen(inputs_, saved.description.fixed, progress_);
      expect_same_stream();
    }
    if (folder_ != nullptr) data_.opening();

    run_.mutable_state().rate_factor = progress_.rate_factor;
    if (options_.update.accumulate == UpdateOptions::kFewestParts) choose_parts();
    compiled_model_.enter(progress_.step);

    std::optional first = data_.first_batch();
    expect_batches();
    const bool is_compiled = run_.await_compile(Purpose::train, *first);
    const std::optional<RunStart> start = hash_start(*first, resume);
    if (is_compiled) {
      compiled_model_.start(*first);
    } else {
      compiled_model_.start_to_save(*first);
    }
    run_.mutable_state().parameters = compiled_model_.parameters();
    if (folder_ != nullptr) folder_->complete_description(run_.state());
    if (start) start->expect_same(progress_.start);
    publish();
    if (is_compiled && run_.group().size() > 1) run_.expect_same_model(*first);
    first.reset();
    // Only now are the arrays read: held any earlier, they would count against the check of memory.
    if (!resume.empty()) compiled_model_.import_state(join_state(read_checkpoint(resume)));
    if (start) start->mark_weights(progress_.start);
    if (resume.empty()) {
      if (is_compiled) check_validation();
      return;
    }

    run_.callbacks().load_states(progress_.callback_states);
    saved_ = true;
    run_.say(
        progress_.completed
            ? fmt::format("the run in {} was completed at step {}", options_.output.string(), progress_.step)
            : fmt::format("resuming from step {}{}", progress_.step,
                          inputs_.total_steps > 0 ? fmt::format(" of {}", inputs_.total_steps) : ""));
  }

  void expect_same_stream() {
    const std::optional<StreamPlace>& place = progress_.stream;
    if (inputs_.train || !place || is_same_stream(*inputs_.stream, options_, *place)) return;
    refuse_other_run(
        options_,
        {fmt::format("the stream has changed in its first {} examples, or in its length", place->hashed)});
  }

  // A new run records the hashes, and a resumed one keeps those that it has.
  std::optional<RunStart> hash_start(const PreparedBatch& first, const fs::path& resume) {
    if (folder_ == nullptr || (!resume.empty() && progress_.start.empty())) return std::nullopt;
    RunStart start(inputs_, model_, data_.opening(), compiled_model_.model_parameters(first));
    if (resume.empty()) progress_.start = start.hashes();
    start.recognize_weights(progress_.start, folder_->checkpoints());
    return start;
  }

  // A resumed run keeps its number if that still fits, and so its bytes.
  void choose_parts() {
    compiled_model_.choose_parts(data_.largest_batch(), progress_.found_parts.value_or(1),
                                 options_.find_rate && !progress_.found_rate);
    const int parts = compiled_model_.parts();
    progress_.found_parts = parts;
    if (folder_ != nullptr) folder_->note("found_accumulate", parts);
    run_.say(parts == 1 ? "a whole batch fits in memory"
                        : fmt::format("a batch fits in memory in {} parts", parts));
  }

  void find_rate() {
    if (!progress_.found_rate) {
      run_.say("trying learning rates");
      progress_.found_rate = run_range_test(run_, data_);
      if (!progress_.found_rate) return;
      run_.say(fmt::format("the learning rate is {}", *progress_.found_rate));
    }
    if (folder_ != nullptr) folder_->note("found_learning_rate", *progress_.found_rate);
  }

  void expect_batches() {
    if (progress_.completed) return;
    for (const auto& [name, batches] : inputs_.validation)
      run_.expect(Purpose::evaluate, batches, 0, batches.per_epoch());
    if (inputs_.train) run_.expect(Purpose::train, *inputs_.train, progress_.step + 1, inputs_.total_steps);
  }

  // The checkpoint that the first worker has chosen, if any. The others read it, and touch nothing else.
  fs::path shared_checkpoint(const fs::path& chosen) {
    fs::path folder = from_leader(run_.group(), chosen);
    if (folder.empty() || is_committed(folder)) return folder;
    refuse(
        "this host cannot see the checkpoint {}; put the run's folder on a file system that all hosts share",
        folder.string());
  }

  void check_validation() {
    if (options_.sanity_batches == 0) return;
    MetricValues metrics;
    for (const auto& [name, all] : inputs_.validation) {
      Tally tally;
      const std::int64_t batches = std::min(options_.sanity_batches, all.per_epoch());
      Feed upcoming(compiled_model_, all, 0, batches);
      for (std::int64_t i = 0; i < batches; ++i) {
        const PreparedBatch batch = upcoming.next();
        if (!run_.await_compile(Purpose::evaluate, batch)) return;
        compiled_model_.evaluate(batch, tally);
      }
      if (options_.monitor) add_validation(name, tally, metrics);
    }
    if (options_.monitor) monitored_value(*options_.monitor, metrics);
  }

  Status train() {
    if (options_.find_rate) find_rate();
    if (folder_ != nullptr)
      folder_->begin(compiled_model_.state_bytes(),
                     inputs_.total_steps > 0 ? inputs_.total_steps - progress_.step : INT32_MAX);
    Feed upcoming = data_.feed();
    run_.notify(&Callback::on_start);
    while (true) {
      if (!progress_.step_concluded) conclude_step();
      if (const auto status = handle_requests()) return *status;
      // A wait that is cut short leaves a request to stop.
      if (const PreparedBatch batch = upcoming.next(); run_.await_compile(Purpose::train, batch))
        take_step(batch, upcoming.place());
    }
  }

  void take_step(const PreparedBatch& batch, const StreamPlace& place) {
    const std::int64_t epoch = data_.epoch() + (progress_.step > 0 && data_.ends_epoch() ? 1 : 0);
    run_.mutable_state().epoch = epoch;
    if (data_.starts_epoch()) run_.notify(&Callback::on_epoch_start);
    run_.notify(&Callback::on_step_start);

    const double rate = progress_.found_rate.value_or(inputs_.optimizer.learning_rate()) *
                        inputs_.scheduled(progress_.step) * run_.state().rate_factor;
    compiled_model_.enter(progress_.step + 1);
    PendingStep step = compiled_model_.train(batch, progress_.step + 1, rate);
    catch_up();
    run_.mutable_state().epoch = epoch;
    pending_ = std::move(step);
    learning_rate_ = rate;
    speed_.step_started(batch.examples, batch.tokens);
    run_.mutable_state().step = ++progress_.step;
    progress_.step_concluded = false;
    if (inputs_.stream != nullptr) progress_.stream = place;

    if (compiled_model_.traits().runs_synchronously) {
      wait_for_step();
      if (run_.state().non_finite_step == progress_.step)
        run_.mutable_state().non_finite_cause = compiled_model_.find_non_finite(batch, progress_.step);
    } else if (log_is_due() || !speed_.running()) {
      is_behind_ = run_.callbacks().allow_late_logs() && !validation_is_due() && !is_last_step();
      if (!is_behind_) wait_for_step();
    }
    run_.notify(&Callback::on_step_end);
  }

  // Reads the step that was left unread until the device had its next one.
  void catch_up() {
    if (!is_behind_) return;
    is_behind_ = false;
    wait_for_step();
    if (log_is_due()) log({});
  }

  void conclude_step() {
    saved_ = false;
    MetricValues validation;
    if (validation_is_due()) {
      if (!validate()) return;
      validation = progress_.validation_metrics;
    }
    if (log_is_due() ? !is_behind_ : completes(run_.stop_request())) log(validation);
    if (data_.ends_epoch() || is_last_step()) run_.notify(&Callback::on_epoch_end);
    progress_.step_concluded = true;
    // The next step may need more memory than there is.
    if (std::ranges::count(options_.update.unfreeze, progress_.step, &Unfreezing::after_step) > 0)
      run_.request_checkpoint();
    if (is_last_step()) run_.request_stop(Status::finished);
  }

  std::optional<Status> handle_requests() {
    const std::optional<Status> stop = run_.stop_request();
    if (completes(stop)) {
      progress_.completed = stop;
      saved_ = false;
    }
    const bool saves = (run_.take_checkpoint_request() || stop) && !saved_ && !options_.output.empty();
    if (stop || saves) catch_up();
    if (stop) wait_for_step();
    if (saves) save();
    if (folder_ != nullptr && stop) folder_->checkpoints().wait();
    if (folder_ != nullptr) folder_->checkpoints().poll();
    return stop;
  }

  bool is_last_step() const { return data_.is_last_step(); }

  bool validation_is_due() const {
    const bool is_time =
        options_.validate_every > 0 ? progress_.step % options_.validate_every == 0 : data_.ends_epoch();
    return !inputs_.validation.empty() && (is_time || is_last_step());
  }

  bool log_is_due() const {
    return progress_.step % options_.log_every == 0 || is_last_step() || validation_is_due();
  }

  // The only place where the host waits for training steps.
  void wait_for_step() {
    if (!pending_) return;
    const StepOutcome outcome = pending_->fetch();
    pending_.reset();
    speed_.steps_done();
    progress_.speed = speed_.overall().value_or(progress_.speed);
    progress_.step_metrics = outcome.metrics;
    progress_.step_details = {{"gradient_norm", outcome.gradient_norm}, {"learning_rate", learning_rate_}};
    if (outcome.loss_scale) progress_.step_details["loss_scale"] = *outcome.loss_scale;
    run_.mutable_state().non_finite_step = outcome.first_skipped_step;
    publish();
  }

  // Returns false if the run was interrupted first.
  bool validate() {
    run_.notify(&Callback::on_validation_start);
    MetricValues metrics;
    for (const auto& [name, batches] : inputs_.validation) {
      Tally tally;
      if (!run_.for_each_batch(batches,
                               [&](const PreparedBatch& batch) { compiled_model_.evaluate(batch, tally); }))
        return false;
      add_validation(name, tally, metrics);
    }
    progress_.validation_metrics = std::move(metrics);
    publish();
    if (options_.monitor) keep_if_best(*options_.monitor);
    run_.notify(&Callback::on_validation_end, progress_.validation_metrics);
    speed_.skip_pause();
    return true;
  }

  void keep_if_best(const Monitor& monitor) {
    const double value = monitored_value(monitor, progress_.validation_metrics);
    std::vector<Result::Best> ranking = progress_.ranking();
    const auto beaten = std::ranges::find_if(
        ranking, [&](const Result::Best& other) { return improves(monitor, value, other.value); });
    if (!std::isfinite(value) || beaten - ranking.begin() >= options_.checkpoints.keep_best) return;
    ranking.insert(beaten, {.step = progress_.step, .value = value});
    ranking.resize(std::min<std::size_t>(ranking.size(), options_.checkpoints.keep_best));
    progress_.best = ranking.front();
    progress_.runners_up.assign(ranking.begin() + 1, ranking.end());
    run_.request_checkpoint();
    if (progress_.best->step != progress_.step) return;
    progress_.best_metrics = run_.state().metrics;
    if (options_.output.empty() && options_.restore_best) best_weights_ = run_.weights();
  }

  bool restore_best() {
    if (!progress_.best) {
      run_.warn(
          fmt::format("{} was never finite, so the model has the last weights", options_.monitor->metric));
      return false;
    }
    if (progress_.best->step == progress_.step) return true;
    if (!options_.output.empty()) best_weights_ = read_checkpoint(shared_checkpoint(find_best())).weights;
    compiled_model_.import_weights(std::exchange(best_weights_, {}));
    return true;
  }

  fs::path find_best() {
    try {
      return folder_ != nullptr ? folder_->checkpoints().find_step(progress_.best->step) : "";
    } catch (const DamagedCheckpoint& error) {
      refuse(
          "{}. It had the best weights, so restore it from a copy, or train again with `start_over`. "
          "The last weights are in the newest checkpoint",
          error.what());
    }
  }

  void log(const MetricValues& validation) {
    wait_for_step();
    MetricValues row = joined(joined(progress_.step_metrics, progress_.step_details), validation);
    row["epoch"] = data_.epochs_done();
    if (const auto lap = speed_.take_lap()) {
      row["examples_per_second"] = lap->examples_per_second;
      if (lap->tokens_per_second > 0) row["tokens_per_second"] = lap->tokens_per_second;
    }
    run_.mutable_state().logged_step = progress_.logged_step = progress_.step;
    run_.notify(&Callback::on_log, row);
  }

  void save() {
    wait_for_step();
    // The save before ends first, so that the host holds one copy of the state at most.
    if (folder_ != nullptr) folder_->checkpoints().wait();
    run_.notify(&Callback::on_checkpoint);
    progress_.rate_factor = run_.state().rate_factor;
    progress_.callback_states = run_.callbacks().save_states();
    if (const NamedArrays state = compiled_model_.export_state(folder_ != nullptr); folder_ != nullptr) {
      folder_->save(progress_, state);
      // A step beside the save needs a second copy of the state. Where that may not fit, the step waits.
      if (available_memory() < 2 * compiled_model_.state_bytes()) folder_->checkpoints().wait();
    }
    saved_ = true;
    speed_.skip_pause();
  }

  // Shows callbacks where the run stands.
  void publish() {
    RunState& state = run_.mutable_state();
    state.step = progress_.step;
    state.epoch = data_.epoch();
    state.logged_step = progress_.logged_step;
    state.metrics = joined(progress_.step_metrics, progress_.validation_metrics);
    state.speed = progress_.speed;
  }

  const Model& model_;
  const FitInputs& inputs_;
  const TrainerOptions& options_;
  TrainerRun& run_;
  CompiledModel& compiled_model_;
  RunFolder* folder_;  // Null if the run writes nothing, and on all workers but the first.

  Progress progress_;
  TrainingData data_;
  bool saved_ = false;  // Whether a checkpoint holds `progress_` as it is.
  std::optional<PendingStep> pending_;
  bool is_behind_ = false;  // Whether `pending_` is to be read once the next step is queued.
  double learning_rate_ = 0;
  SpeedMeter speed_;
  NamedArrays best_weights_;  // Only where there is no checkpoint to read them from.
};

Result fit_in(workers::MpiGroup* group, const Model& model, const FitInputs& inputs,
              const std::stop_token& stop) {
  TrainerOptions options = inputs.options;
  std::optional<RunFolder> folder;
  const auto take_folder = [&](bool leads) {
    if (!leads || folder || options.output.empty()) return;
    folder.emplace(inputs.options, describe(inputs),
                   [&](const Settings& earlier) { return comparable_settings(inputs, earlier); });
  };
  // The folder comes first. A run that is alive in it also holds the devices, and that is the wrong news. But
  // only libtpu can tell which host of a pod leads.
  take_folder(group != nullptr ? group->leads()
                               : survey_devices(options.accelerator).selected != AcceleratorKind::tpu);
  if (!options.precision && !options.start_over) options.precision = read_precision(options.output);

  TrainerRun run(Stage::fit, options, model, inputs.optimizer, stop, group);
  take_folder(run.group().leads());
  run.mutable_state().total_steps = inputs.total_steps;
  run.mutable_state().steps_per_epoch = inputs.train ? inputs.train->per_epoch() : 0;
  auto loop = std::make_unique<FitLoop>(model, inputs, run, folder ? &*folder : nullptr);
  run.settle_precision([&] { return loop->opening(); });
  // The loop has a step on the devices, and so must go before the run is torn down.
  return run.execute(callbacks_for_fit(inputs.options), [&] { return std::exchange(loop, nullptr)->fit(); });
}

}  // namespace

Result fit(const Model& model, const FitInputs& inputs, const std::stop_token& stop) {
  expect_trains(inputs.options.precision.get());  // Before a folder is made.
  return with_workers(inputs.options,
                      [&](workers::MpiGroup* group) { return fit_in(group, model, inputs, stop); });
}

}  // namespace levin::train
