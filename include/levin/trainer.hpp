#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <variant>
#include <vector>

#include "levin/callback.hpp"
#include "levin/run.hpp"
#include "levin/workers.hpp"

#pragma GCC visibility push(default)

namespace levin {

using Seconds = std::chrono::duration<double>;

struct CheckpointOptions {
  /// A checkpoint is taken this often: by steps if `every_steps` is set, and else by time. One is also taken
  /// whenever a run ends without an error, and at each new best.
  std::int64_t every_steps = 0;
  Seconds every_time = std::chrono::minutes(10);
  /// How many of the last ones stay, besides the best.
  int keep = 2;
  /// Where they go, if not in "checkpoints" in the output folder.
  std::filesystem::path folder;
  /// How many of the best ones stay, by `TrainerOptions::monitor`.
  int keep_best = 1;
};

using Settings = std::map<std::string, std::variant<bool, std::int64_t, double, std::string>>;

/// What an application adds to the record of a run. The `Trainer` records its own options itself.
struct RunRecord {
  std::string title;  ///< For the report, such as "levin pretrain".
  /// What decides the result, such as the model's size or a vocabulary's hash. A resume with other values is
  /// refused, by their names.
  Settings fixed;
  /// What may differ in a resume, such as the paths of inputs.
  Settings changeable;
  /// Completes "To start a new run from these weights, ..." in that refusal.
  std::string new_run_advice;
  /// What the application will write in the output folder, such as "model". A folder that has one of these,
  /// and is not a run's, is refused.
  std::vector<std::string> files;
  /// What that refusal calls a setting of `fixed`, if not by its key. These are not stored.
  std::map<std::string, std::string> names;
  /// The values of `fixed` for a stored run that lacks them, since it is older than those settings.
  Settings assumed;
  /// Whether `fixed` tells which model this is, and which weights it starts from. A resume then compares no
  /// hash of those weights or of the loss's operations.
  bool identifies_model = false;

  /// A stored run's settings, with those of `assumed` that it lacks and `fixed` has.
  Settings completed(Settings stored) const;
};

struct TrainerOptions {
  /// The length of the run and of its schedule: the shorter of the two, or one epoch if neither is set.
  std::int64_t max_steps = 0;
  std::int64_t max_epochs = 0;
  /// If above zero, ends this call early with a checkpoint. The same call goes on from there.
  Seconds max_time{0};

  /// Examples for one optimizer step, over all workers, devices and accumulated parts.
  std::int64_t batch_size = 32;
  /// For validation, test and prediction. 0 takes `batch_size`.
  std::int64_t evaluation_batch_size = 0;
  /// Takes the training examples in another order in each epoch.
  bool shuffle = true;
  /// Leaves out an epoch's last batch if it is short, unless it is the only one.
  bool drop_last = false;
  /// For the order of the data, what datasets draw, dropout and rounding.
  std::uint64_t seed = 0;

  Schedule schedule = constant_schedule();
  /// Accumulation, clipping and parameter groups.
  UpdateOptions update;

  Accelerator accelerator;
  /// The processes that share each batch. They must outlive the calls of the `Trainer`.
  const Workers* workers = nullptr;
  /// Null leaves the choice to the run, as in `RunOptions`. A resumed run then keeps the one it began with.
  std::shared_ptr<Precision> precision;

  /// Steps between validations. 0 validates after each epoch. The last step is always validated.
  std::int64_t validate_every = 0;
  /// Validation batches that are tried before training, so that a fault there shows at once.
  std::int64_t sanity_batches = 1;
  /// The most batches in an epoch, and in a validation or test. 0 is no limit.
  std::int64_t limit_train_batches = 0;
  std::int64_t limit_evaluation_batches = 0;
  /// Tries the code: one batch of training, one of evaluation, and nothing read from or written to `output`.
  bool trial_run = false;

  /// Names the best validation, whose checkpoint is kept.
  std::optional<Monitor> monitor;
  /// Leaves the weights of that validation in the model when the run is complete, rather than the last ones.
  bool restore_best = false;

  /// Steps between rows of the log. Validated steps and the last step are logged too.
  std::int64_t log_every = 10;
  /// Ends the run with an error after a step whose loss or gradient is not finite. Such a step changes no
  /// weight in any case.
  bool stop_on_non_finite = true;

  /// The folder in which `fit` keeps checkpoints, logs and a report, and from which it resumes. Without one,
  /// nothing is written.
  std::filesystem::path output;
  CheckpointOptions checkpoints;
  /// Discards the checkpoints and logs of the run in `output`, and nothing else.
  bool start_over = false;
  RunRecord record;

  /// While a run lasts, SIGINT, SIGTERM, SIGUSR1 and SIGHUP stop it as a stop token does, and a second one
  /// ends the process at once. SIGPIPE does nothing. The earlier handlers are then restored.
  bool handle_signals = false;

  std::vector<std::shared_ptr<Callback>> callbacks;

  /// Takes the rate from a short range test before the first step, in place of the optimizer's.
  bool find_rate = false;

  /// More data that `fit` validates on, by name. The set "news" gives "val_news_loss" and so on. They must
  /// outlive the calls of the `Trainer`.
  std::map<std::string, const Dataset*> validation_sets;

  /// Gets the warnings that no callback takes. Without one, they go to standard error.
  WarningSink on_warning;
};

/// Trains and evaluates any model on any dataset.
///
/// Each call is one run. It sets up precision, strategy, accelerator and callbacks in that order, and tears
/// them down once, in reverse, on every way out. A request through `stop` ends it after the current batch,
/// with `Status::interrupted`.
class Trainer {
 public:
  using PredictionSink = std::function<void(std::int64_t index, Prediction prediction)>;

  /// Throws `InputError` for an option that is out of range.
  explicit Trainer(TrainerOptions options = {});

  /// Leaves the trained weights in the model's `Parameters`. If `output` holds this run, it resumes, and ends
  /// with the bytes of an unbroken run. If that run is complete, it gives its weights and result again,
  /// or trains on if it is now longer.
  Result fit(const Model& model, const Optimizer& optimizer, const Dataset& train,
             const std::stop_token& stop = {}) const;
  Result fit(const Model& model, const Optimizer& optimizer, const Dataset& train, const Dataset& validation,
             const std::stop_token& stop = {}) const;

  /// The same on a stream. Unless `max_steps` is set, the schedule must not depend on the length of the run.
  Result fit(const Model& model, const Optimizer& optimizer, ExampleStream& train,
             const std::stop_token& stop = {}) const;
  Result fit(const Model& model, const Optimizer& optimizer, ExampleStream& train, const Dataset& validation,
             const std::stop_token& stop = {}) const;

  /// The loss and metrics of the model as it is. The two differ only in the `Stage` that callbacks see.
  Result validate(const Model& model, const Dataset& data, const std::stop_token& stop = {}) const;
  Result test(const Model& model, const Dataset& data, const std::stop_token& stop = {}) const;

  /// Passes what `forward` gives for each example to `sink`, in the order of the data, on every worker.
  Result predict(const Model& model, const Dataset& data, const PredictionSink& sink,
                 const std::stop_token& stop = {}) const;

  /// Calls `work` on the first worker, or the first host of a TPU pod, and after that on all the others. So
  /// one writes the files that all read, and their file system need have no locks.
  void prepare(const std::function<void()>& work) const;

  const TrainerOptions& options() const { return options_; }

 private:
  TrainerOptions options_;
};

/// The title and settings that the run in `output` was recorded with, if there is a run.
std::optional<RunRecord> read_record(const std::filesystem::path& output);

/// The precision that the run in `output` began with, and that a resume takes unless it is given one. It is
/// null if there is no run, or if the precision was not a built-in one.
std::shared_ptr<Precision> read_precision(const std::filesystem::path& output);

/// The weights in the newest good checkpoint of the run in `output`, if any, for `Parameters::load`.
std::optional<std::filesystem::path> latest_weights(const std::filesystem::path& output);

/// The same for the checkpoints that are kept as its best, from the best down.
std::vector<std::filesystem::path> best_weights(const std::filesystem::path& output);

}  // namespace levin

#pragma GCC visibility pop
