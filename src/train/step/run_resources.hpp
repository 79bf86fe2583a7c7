#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "devices/devices.hpp"
#include "levin/run.hpp"
#include "train/step/compiled_model.hpp"

namespace levin::train {

struct PrecisionChoice {
  std::shared_ptr<Precision> precision;
  /// Empty unless the environment decided.
  std::string reason;
  /// Whether it rounds products though the user has not asked for that. The model may then rule it out.
  bool rounds_unasked = false;
};

/// `asked`, or if that is null the precision for such hardware.
PrecisionChoice choose_precision(std::shared_ptr<Precision> asked, AcceleratorKind kind,
                                 bool computes_in_bf16);

/// Passes a warning to `sink`, or without one to standard error.
void send_warning(const WarningSink& sink, const std::string& warning);

std::string cudnn_warning(const std::string& refusal);

/// Refuses one that serves inference alone.
void expect_trains(const Precision* precision);

/// The one place where a run is set up and torn down.
///
/// After discovery it sets up the precision, then the accelerator with its replicas, then the compiled_model.
/// If one of them throws, those before it are torn down.
class RunResources {
 public:
  RunResources(const RunOptions& options, Model model, std::optional<Optimizer> optimizer,
               UpdateOptions update, const devices::Partners& partners = {});

  /// Does what `close` does, and drops its errors.
  ~RunResources();
  RunResources(const RunResources&) = delete;
  RunResources& operator=(const RunResources&) = delete;

  /// Its batches and pending steps must go before `close`.
  CompiledModel& compiled_model();
  workers::Group& group() { return mpi_ != nullptr ? *mpi_ : *own_group_; }
  const RunInfo& info() const { return *info_; }

  /// Before the first batch: goes over to 32 bits if bf16 was only the default, and would round the numbers
  /// of the data. It calls `examples` only if that is in question. Threads may call it at once.
  void settle_precision(Purpose purpose, const std::function<std::vector<Example>()>& examples);

  /// Adds a teardown for something that has just been set up, such as a callback.
  void at_close(std::function<void()> teardown);

  /// Runs each teardown once, the last first, whatever they throw. Then throws `error` if there is one, and
  /// else the first of theirs.
  void close(std::exception_ptr error = nullptr);

 private:
  std::exception_ptr tear_down() noexcept;

  std::vector<std::function<void()>> teardowns_;
  std::optional<devices::OpenAccelerator> accelerator_;
  workers::MpiGroup* mpi_;
  std::unique_ptr<workers::Group> own_group_ = std::make_unique<workers::Alone>();  // Serves without MPI.
  std::optional<CompiledModel> compiled_model_;

  Model model_;
  std::atomic<bool> is_precision_open_ = false;
  std::mutex settling_;
  std::string hardware_;  // The start of the description.
  // Another thread may still be reading the first when the precision is settled.
  RunInfo first_info_;
  RunInfo exact_info_;
  std::atomic<const RunInfo*> info_ = &first_info_;
};

}  // namespace levin::train
