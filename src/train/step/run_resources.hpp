#pragma once

#include <exception>
#include <functional>
#include <memory>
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
};

/// `asked`, or if that is null the precision for such hardware.
PrecisionChoice choose_precision(std::shared_ptr<Precision> asked, AcceleratorKind kind,
                                 bool computes_in_bf16);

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
  const RunInfo& info() const { return info_; }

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
  RunInfo info_;
};

}  // namespace levin::train
