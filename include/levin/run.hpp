#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/accelerator.hpp"
#include "levin/error.hpp"
#include "levin/model.hpp"
#include "levin/optimizers.hpp"
#include "levin/precision.hpp"

#pragma GCC visibility push(default)

/// Running a model without a Trainer. Each class here is one run: its precision and accelerator are set up
/// when it is made, and torn down in reverse when it is closed or destroyed.
namespace levin {

struct RunOptions {
  Accelerator accelerator;

  /// Null takes `bf16-mixed` where the hardware computes in bf16, and else `32`. On a TPU it takes
  /// `bf16-true` if `XLA_USE_BF16` is 1.
  std::shared_ptr<Precision> precision;

  /// For dropout and stochastic rounding.
  std::uint64_t seed = 0;

  /// Is told of what shows only once the run is under way. `RunInfo` has the warnings of its start.
  WarningSink on_warning;
};

/// What a run's options came to on this machine.
struct RunInfo {
  AcceleratorKind accelerator = AcceleratorKind::cpu;
  std::string platform;  ///< "native", or the name that a PJRT plugin gives itself.
  int devices = 1;       ///< In this process.
  int workers = 1;
  int rank = 0;  ///< Of this process among the workers.
  int threads = 1;
  std::string precision;
  std::string description;  ///< One line that says what was chosen, and why.
  std::vector<std::string> warnings;
};

/// A compiled optimizer step, for a loop of your own. It belongs to one thread at a time.
class TrainingStep {
 public:
  TrainingStep(Model model, Optimizer optimizer, const RunOptions& run = {}, UpdateOptions update = {});
  ~TrainingStep();
  TrainingStep(TrainingStep&& other) noexcept;
  TrainingStep& operator=(TrainingStep&& other) noexcept;

  /// Trains on one batch, at the optimizer's rate times `rate_factor`. It does not wait for the device.
  void operator()(std::span<const Example> batch, double rate_factor = 1);

  /// Waits for the last step, and gives its "loss", its "gradient_norm" and what the model logged.
  MetricValues metrics() const;

  /// The first step, counting from 1, that changed nothing because its loss or norm was not finite.
  std::optional<std::int64_t> first_skipped_step() const;

  /// The loss and metrics of one batch, without training.
  MetricValues evaluate(std::span<const Example> batch);

  const RunInfo& info() const;

  /// Ends the run as the destructor does, but throws the first error of the teardown.
  void close();

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

/// A compiled `forward`, which threads may call at once. It keeps the values that the parameters have at
/// its first call.
class Predictor {
 public:
  explicit Predictor(Model model, const RunOptions& run = {});
  ~Predictor();
  Predictor(Predictor&& other) noexcept;
  Predictor& operator=(Predictor&& other) noexcept;

  /// Runs the examples as one batch, and gives a prediction for each, in their order.
  std::vector<Prediction> operator()(std::span<const Example> batch) const;
  Prediction operator()(const Example& example) const;

  const RunInfo& info() const;

  /// Ends the run as the destructor does, but throws the first error of the teardown.
  void close();

 private:
  struct State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace levin

#pragma GCC visibility pop
