#pragma once

#include <chrono>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "levin/run.hpp"

#pragma GCC visibility push(default)

namespace levin {

/// Which call of the `Trainer` a run is.
enum class Stage : std::uint8_t { fit, validate, test, predict };

/// How a run ended. After `interrupted` and `time_limit`, the same call goes on from where it stopped.
enum class Status : std::uint8_t { finished, early_stopped, interrupted, time_limit };

std::string_view to_string(Status status);

/// `by_name` minimizes a metric that is named as a loss or an error, and maximizes one that is named as an
/// accuracy, an F1, a correlation or the like. Any other name is refused.
enum class Goal : std::uint8_t { minimize, maximize, by_name };

/// A validation metric, such as "val_loss", and the way in which it gets better.
struct Monitor {
  std::string metric = "val_loss";
  Goal goal = Goal::by_name;
};

/// Of the training steps after the first. Validation and saving do not count, and neither does padding.
struct Speed {
  double step_seconds = 0;
  double examples_per_second = 0;
  double tokens_per_second = 0;  ///< Zero for data without sequences.
};

struct ParameterInfo {
  std::string name;
  Shape shape;
  bool trained = false;

  friend bool operator==(const ParameterInfo&, const ParameterInfo&) = default;
};

/// Where a run stands.
struct RunState {
  Stage stage = Stage::fit;
  RunInfo info;
  std::filesystem::path output;           ///< Empty if the run writes nothing.
  std::vector<ParameterInfo> parameters;  ///< In `fit`, from `on_start` on.

  std::int64_t step = 0;             ///< Optimizer steps done, those before a resume included.
  std::int64_t total_steps = 0;      ///< 0 for a stream without `max_steps`.
  std::int64_t epoch = 0;            ///< The pass over the training data that is under way, from zero.
  std::int64_t steps_per_epoch = 0;  ///< 0 for a stream.

  /// The last step that `on_log` was told of. A log drops what it holds of later steps in `on_start`: they
  /// come from a process that died after its last checkpoint, and will be logged again.
  std::int64_t logged_step = 0;

  /// Of the evaluation or prediction that is under way.
  std::int64_t examples_done = 0;
  std::int64_t total_examples = 0;

  /// The latest value of each metric that the host has seen.
  MetricValues metrics;
  Speed speed;

  /// The first step since the run began or resumed whose loss or gradient was not finite. No such step
  /// changes the weights. The host learns of it no later than the next log or checkpoint.
  std::optional<std::int64_t> non_finite_step;
  /// The operation with which that began, as in `Inspection`. Only a single process on the CPU looks for it.
  std::string non_finite_cause;

  /// On the learning rate, beside the schedule's. `Run::set_rate_factor` changes it.
  double rate_factor = 1;
};

struct Result {
  Status status = Status::finished;
  int signal = 0;  ///< The signal that asked the run to stop, if one did.
  RunInfo info;
  std::int64_t step = 0;

  /// After `fit`, those of the last step and, with "val_" in front, of the last validation: or of the best
  /// one, if its weights were restored. After `validate` and `test`, those of the data, with no prefix.
  MetricValues metrics;
  Speed speed;

  /// The step whose validation was best by `TrainerOptions::monitor`, and its value.
  struct Best {
    std::int64_t step = 0;
    double value = 0;
  };
  std::optional<Best> best;

  /// How many examples `validate`, `test` or `predict` went through.
  std::int64_t examples = 0;
  /// After `validate` and `test`, what the model gave to `Step::track`, having seen those examples.
  std::map<std::string, std::shared_ptr<Metric>> tracked;

  /// After `fit`: the rate that `TrainerOptions::find_rate` found.
  std::optional<double> found_rate;
};

/// Is told of each kernel that ran, or of a whole program where the accelerator does not show its inside.
using OperationTimer = std::function<void(std::string_view name, std::chrono::steady_clock::time_point start,
                                          std::chrono::steady_clock::time_point end)>;

/// A run, as its callbacks see it. Requests take effect once all callbacks have seen the current step, so
/// the order of callbacks does not change the outcome.
class Run {
 public:
  virtual const RunState& state() const = 0;

  /// In `fit`, from `on_start` on: the weights as they are now. It waits for the device. If they are fully
  /// sharded, all workers must ask.
  virtual NamedArrays weights() = 0;

  /// Ends the run with a checkpoint. Of several requests, the one earliest in `Status` counts.
  virtual void request_stop(Status status) = 0;
  virtual void request_checkpoint() = 0;

  /// Passes a line for the user to `on_message` of every callback.
  virtual void say(const std::string& message) = 0;
  /// The same, to `on_warning`.
  virtual void warn(const std::string& warning) { say(warning); }

  /// Times the operations of the training steps from now on. An empty function ends that.
  virtual void time_operations(OperationTimer timer) = 0;

  /// Multiplies the rate of the steps to come by `factor`, in place of the last one. Checkpoints keep it. All
  /// workers must set the same.
  virtual void set_rate_factor(double factor);

 protected:
  ~Run() = default;
};

/// Watches or steers a run. A logger is a callback that overrides `on_log`.
///
/// Hooks are called on the thread that called the `Trainer`. An exception from one ends the run, and reaches
/// that caller after teardown. A callback may serve many runs, one at a time.
class Callback {
 public:
  virtual ~Callback() = default;

  /// Where there are several workers, a callback that prints or writes files should run on the first alone.
  virtual bool runs_on_every_worker() const { return true; }

  /// If all callbacks allow it, a TPU or GPU gets its next step before the host reads a logged one's figures.
  /// `on_log` then comes after that next `on_step_start`, and its requests take effect a step later.
  virtual bool allows_late_logs() const { return false; }

  /// If so, `fit` refuses to run without validation data.
  virtual bool needs_validation() const { return false; }

  /// Comes after precision, strategy and accelerator are set up. It is the place to forget an earlier run.
  virtual void setup(Run& /*run*/) {}
  /// Is called once on every way out, in reverse order, if `setup` returned.
  virtual void teardown() {}

  /// The state is restored, and the first batch is next. A run that had already finished skips to `on_end`.
  virtual void on_start(Run& /*run*/) {}
  /// The model's parameters hold their final values, and the last checkpoint is written.
  virtual void on_end(Run& /*run*/, const Result& /*result*/) {}
  virtual void on_exception(Run& /*run*/, const std::exception_ptr& /*error*/) {}

  virtual void on_epoch_start(Run& /*run*/) {}
  virtual void on_epoch_end(Run& /*run*/) {}
  virtual void on_step_start(Run& /*run*/) {}
  /// The device may still be busy with the step. Its figures come to `on_log`.
  virtual void on_step_end(Run& /*run*/) {}

  /// The validations within `fit`, but for the sanity check. The names in `metrics` start with "val_".
  virtual void on_validation_start(Run& /*run*/) {}
  virtual void on_validation_end(Run& /*run*/, const MetricValues& /*metrics*/) {}
  /// After each batch of such a validation, and of `validate`, `test` and `predict`.
  virtual void on_evaluation_batch(Run& /*run*/) {}

  /// One row of the log: the figures of step `state().step`, with those of its validation if it had one.
  virtual void on_log(Run& /*run*/, const MetricValues& /*row*/) {}
  /// A checkpoint is about to be taken. What the callback has written so far should now reach the disk.
  virtual void on_checkpoint(Run& /*run*/) {}
  /// A piece of news, such as that the run resumes.
  virtual void on_message(const std::string& message);
  /// Such as that a checkpoint is damaged. If no callback overrides either hook, the warning goes to
  /// `TrainerOptions::on_warning`.
  virtual void on_warning(const std::string& warning) { on_message(warning); }

  /// A callback that returns a name here has its state, any UTF-8 text, kept in checkpoints under that name.
  /// On a resume, `load_state` comes between `setup` and `on_start`.
  virtual std::string state_name() const { return {}; }
  virtual std::string save_state() const { return {}; }
  virtual void load_state(const std::string& /*state*/) {}
};

}  // namespace levin

#pragma GCC visibility pop
