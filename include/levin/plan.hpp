#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "levin/run.hpp"

#pragma GCC visibility push(default)

namespace levin {

struct PlanOptions {
  RunOptions run;
  UpdateOptions update;

  /// Hardware that need not be here, such as "tpu:v5e:2x4" or "gpu:h100:8". Its vendor's plugin must be
  /// installed, or be `run.accelerator.plugin`. Empty is this machine.
  std::string target;

  /// Finds the largest batch by compiling about ten more, where that takes a plugin minutes. The native CPU
  /// back end always does.
  bool search = false;

  /// Where to write the step as StableHLO, if anywhere. With accumulation that is three modules.
  std::filesystem::path stablehlo;
};

/// Bytes on each device.
struct MemoryPlan {
  std::int64_t weights = 0;
  std::int64_t optimizer = 0;      ///< With the average of the weights, if there is one.
  std::int64_t gradient_sums = 0;  ///< Kept between the parts of an accumulated step.
  std::int64_t batch = 0;
  std::int64_t temporary = 0;  ///< The compiler's figure: activations, gradients, padding and code.

  std::int64_t total() const { return weights + optimizer + gradient_sums + batch + temporary; }
};

/// What one training step would take.
struct Plan {
  RunInfo run;
  std::int64_t parameters = 0;
  std::int64_t batch_size = 0;

  /// Multiplications and additions in the step's matrix products, over all devices.
  std::int64_t operations = 0;

  MemoryPlan memory;
  std::optional<std::int64_t> available;  ///< Bytes on each device, unless the plugin does not tell.

  /// What a compiler said that would not compile the step for lack of memory. `temporary` is then unknown.
  std::string refusal;

  /// Within about 3% after a search, and else an estimate that errs low for a small batch. 0 if none fits.
  std::optional<std::int64_t> largest_batch;
  bool searched = false;

  std::int64_t trained_parameters = 0;  ///< Low-rank updates included.
  int parts = 1;                        ///< What `accumulate` came to.

  bool fits() const { return refusal.empty() && (!available || memory.total() <= *available); }
};

/// Compiles the step for `batch_size` examples like `largest`. It trains nothing, gives the weights no
/// memory, and takes only its types from the precision, which it does not set up.
Plan plan_training(const Model& model, const Optimizer& optimizer, const Example& largest,
                   std::int64_t batch_size, const PlanOptions& options = {});

}  // namespace levin

#pragma GCC visibility pop
