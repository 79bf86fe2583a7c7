#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/signals.hpp"
#include "levin/trainer.hpp"
#include "train/loop/batches.hpp"
#include "train/loop/callback_list.hpp"
#include "train/loop/compile_wait.hpp"
#include "train/loop/feed.hpp"
#include "train/step/run_resources.hpp"

namespace levin::train {

/// What all four calls of the Trainer share: the resources, the callbacks, and the ways to be stopped.
class TrainerRun final : public Run {
 public:
  TrainerRun(Stage stage, const TrainerOptions& options, const Model& model,
             std::optional<Optimizer> optimizer, std::stop_token stop, workers::MpiGroup* group);

  /// As in `RunResources`. It must come before `execute`.
  void settle_precision(const std::function<std::vector<Example>()>& examples);

  /// Sets up the callbacks, runs `body`, and tears all down, however that ends. `body` must let go of its
  /// batches and steps before it returns.
  Result execute(const std::vector<std::shared_ptr<Callback>>& callbacks,
                 const std::function<Result()>& body);

  /// Calls a hook of every callback, as in `notify(&Callback::on_log, row)`.
  template <class Hook, class... Args>
  void notify(Hook hook, const Args&... args) {
    callbacks_.call(hook, *this, args...);
  }

  /// The shapes of these batches compile in the background, if the run has to wait for a compile before.
  void expect(Purpose purpose, const Batches& batches, std::int64_t first, std::int64_t end) {
    compile_wait_.expect(purpose, batches, first, end);
  }

  /// Returns false if the run was interrupted before the batch's programs were compiled.
  bool await_compile(Purpose purpose, const PreparedBatch& batch);

  /// Gives one epoch of `batches` to `use`. Returns false if the run was interrupted before their end.
  bool for_each_batch(const Batches& batches, const std::function<void(const PreparedBatch&)>& use);

  /// Refuses workers that differ in `settings`, or in what all runs need alike.
  void expect_same_workers(const TrainerOptions& options, Settings settings);

  /// The same for the weights that `batch` is run with, and for which of them are trained.
  void expect_same_model(const PreparedBatch& batch);

  /// What callbacks, the stop token and signals have asked for, on any worker. All workers must ask at the
  /// same points, and they then share their requests for a checkpoint too.
  std::optional<Status> stop_request();
  bool take_checkpoint_request() { return std::exchange(checkpoint_requested_, false); }

  /// All that the run's state tells of its result.
  Result result(Status status) const;

  CompiledModel& compiled_model() { return resources_.compiled_model(); }
  workers::Group& group() { return resources_.group(); }
  const CallbackList& callbacks() const { return callbacks_; }
  RunState& mutable_state() { return state_; }

  const RunState& state() const override { return state_; }
  NamedArrays weights() override { return compiled_model().export_weights(); }
  void request_stop(Status status) override;
  void request_checkpoint() override { checkpoint_requested_ = true; }
  void say(const std::string& message) override { callbacks_.call(&Callback::on_message, message); }
  void warn(const std::string& warning) override;
  void time_operations(OperationTimer timer) override { compiled_model().set_profile(std::move(timer)); }
  void set_rate_factor(double factor) override;

 private:
  Purpose purpose() const;
  int signal() const { return shared_signal_ == 0 && signals_ ? signals_->received() : shared_signal_; }

  std::unique_ptr<SignalGuard> signals_;
  std::stop_token stop_token_;
  WarningSink on_warning_;
  CallbackList callbacks_;
  RunResources resources_;
  RunState state_;
  CompileWait compile_wait_;
  std::optional<Status> stop_requested_;
  bool checkpoint_requested_ = false;
  int shared_signal_ = 0;
};

/// Those of a run with these options.
devices::Partners partners_for(const TrainerOptions& options, workers::MpiGroup* group);

/// Gives the result of `run`, which all of the options' workers call. Signals are handled until the last of
/// them is through, or one that had finished would die of a signal while the first still saves.
Result with_workers(const TrainerOptions& options, const std::function<Result(workers::MpiGroup*)>& run);

}  // namespace levin::train
