#pragma once

#include <cstdint>
#include <map>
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
  FitInputs(const TrainerOptions& options, const Optimizer& optimizer, ExampleStream& train,
            const Dataset* validation);

  /// The schedule's factor.
  double scheduled(std::int64_t done) const;

  const TrainerOptions& options;
  const Optimizer& optimizer;
  std::optional<Batches> train;  ///< Or else there is a `stream`.
  ExampleStream* stream = nullptr;
  std::map<std::string, Batches> validation;  ///< By name. That of `fit`'s argument is empty.
  std::int64_t total_steps = 0;               ///< 0 if it is not known.
};

/// All but what is known only once the run is set up.
RunDescription describe(const FitInputs& inputs);

/// The settings that are compared with those of an `earlier` run. If that was shorter, they have its length.
Settings comparable_settings(const FitInputs& inputs, const Settings& earlier);

/// Takes up the `progress` of a run with the `earlier` settings. If that was shorter, its end no longer
/// counts. Throws `InputError` if the rate would then jump, since the schedule depends on the length.
void lengthen(const FitInputs& inputs, const Settings& earlier, Progress& progress);

/// What all workers of a fit need alike: what decides its result, and at which steps they meet.
Settings shared_settings(const FitInputs& inputs);

/// Such as "8551 examples, hash 1f0c...".
std::string describe_data(const Dataset& data);

}  // namespace levin::train
