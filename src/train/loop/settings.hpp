#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/trainer.hpp"
#include "train/files/records.hpp"
#include "train/loop/batches.hpp"

/// Which settings decide a run's result.
namespace levin::train {

/// All that `fit` was given.
struct FitInputs {
  FitInputs(const TrainerOptions& options, const Optimizer& optimizer, const Dataset& train,
            const Dataset* validation);

  const TrainerOptions& options;
  const Optimizer& optimizer;
  Batches train;
  std::optional<Batches> validation;
  std::int64_t total_steps = 0;
};

/// All but what is known only once the run is set up.
RunDescription describe(const FitInputs& inputs);

/// What all workers of a fit need alike: what decides its result, and at which steps they meet.
Settings shared_settings(const FitInputs& inputs);

/// Such as "8551 examples, hash 1f0c...".
std::string describe_data(const Dataset& data);

}  // namespace levin::train
