#include "train/callbacks/built_in.hpp"

#include <chrono>
#include <optional>

#include "core/fail.hpp"
#include "levin/report.hpp"
#include "train/files/logs.hpp"

namespace levin::train {
namespace {

// None of these acts on a row of the log.
class BuiltIn : public Callback {
 public:
  bool allows_late_logs() const override { return true; }
};

class Stopwatch {
 public:
  Seconds elapsed() const { return std::chrono::steady_clock::now() - start_; }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// It looks wherever the host may have just learnt of a step, and comes before all other callbacks. So no
// checkpoint is taken after the step that it names.
class NonFiniteGuard : public BuiltIn {
 public:
  explicit NonFiniteGuard(bool stops) : stops_(stops) {}

  void on_step_end(Run& run) override { look(run); }
  void on_checkpoint(Run& run) override { look(run); }
  void on_end(Run& run, const Result& /*result*/) override { look(run); }

 private:
  void look(Run& run) {
    const std::optional<std::int64_t> step = run.state().non_finite_step;
    if (!step || std::exchange(told_, true)) return;
    const std::string& cause = run.state().non_finite_cause;
    const std::string news =
        fmt::format("the loss or its gradient was not finite at step {}, so that step made no update{}",
                    *step, cause.empty() ? "" : " (first, " + cause + ')');
    if (!stops_) return run.warn(news + "; later steps of the kind are skipped without a word");
    // Before the first update, the rate has had no part in it.
    fail("{}. {}{}", news, run.state().output.empty() ? "" : "Any checkpoints from before it are kept. ",
         *step == 1 ? "Look for bad values in the data, and at what the model does with them"
                    : "Try a lower learning rate, a longer warm-up or 32-bit precision, and look for bad "
                      "values in the data");
  }

  bool stops_;
  bool told_ = false;
};

// It looks only after a step, so that each call gets somewhere however short the limit.
class Timer : public BuiltIn {
 public:
  explicit Timer(Seconds limit) : limit_(limit) {}

  void on_step_end(Run& run) override {
    if (watch_.elapsed() >= limit_) run.request_stop(Status::time_limit);
  }
  void on_validation_end(Run& run, const MetricValues& /*metrics*/) override { on_step_end(run); }

 private:
  Seconds limit_;
  Stopwatch watch_;
};

class Checkpointing : public BuiltIn {
 public:
  explicit Checkpointing(CheckpointOptions options) : options_(std::move(options)) {}

  bool runs_on_every_worker() const override { return false; }
  void on_step_end(Run& run) override {
    const std::int64_t every = options_.every_steps;
    if (every > 0 ? run.state().step % every == 0 : since_last_.elapsed() >= options_.every_time) {
      run.request_checkpoint();
    }
  }
  void on_checkpoint(Run& /*run*/) override { since_last_ = {}; }

 private:
  CheckpointOptions options_;
  Stopwatch since_last_;
};

// `Log` is `MetricsCsv` or `EventFile`.
template <class Log>
class Logger : public BuiltIn {
 public:
  bool runs_on_every_worker() const override { return false; }
  void on_start(Run& run) override {
    log_ = std::make_unique<Log>(run.state().output, run.state().logged_step);
  }
  void on_log(Run& run, const MetricValues& row) override { log_->append(run.state().step, row); }
  void on_checkpoint(Run& /*run*/) override { log_->sync(); }

 private:
  std::unique_ptr<Log> log_;
};

// The report is made from the whole log, so frequent checkpoints do not each get one.
class Reporter : public BuiltIn {
 public:
  bool runs_on_every_worker() const override { return false; }
  void on_checkpoint(Run& run) override {
    if (since_last_.elapsed() < std::chrono::minutes(1)) return;
    write_report(run.state().output);
    since_last_ = {};
  }
  void on_end(Run& run, const Result& /*result*/) override { write_report(run.state().output); }

 private:
  Stopwatch since_last_;
};

}  // namespace

std::vector<std::shared_ptr<Callback>> callbacks_for_fit(const TrainerOptions& options) {
  std::vector<std::shared_ptr<Callback>> callbacks{
      std::make_shared<NonFiniteGuard>(options.stop_on_non_finite)};
  if (options.max_time.count() > 0) callbacks.push_back(std::make_shared<Timer>(options.max_time));
  if (!options.output.empty()) {
    callbacks.insert(callbacks.end(), {std::make_shared<Checkpointing>(options.checkpoints),
                                       std::make_shared<Logger<MetricsCsv>>(),
                                       std::make_shared<Logger<EventFile>>(), std::make_shared<Reporter>()});
  }
  callbacks.insert(callbacks.end(), options.callbacks.begin(), options.callbacks.end());
  return callbacks;
}

}  // namespace levin::train
