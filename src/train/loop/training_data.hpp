#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "train/loop/settings.hpp"
#include "train/loop/trainer_run.hpp"

namespace levin::train {

/// A fit's dataset or stream, and where in it a run is. It refers to the run's `progress`.
class TrainingData {
 public:
  TrainingData(const FitInputs& inputs, TrainerRun& run, const Progress& progress)
      : inputs_(inputs), run_(run), progress_(progress) {}

  /// Examples that are the same in each call of the run, wherever it resumes: a stream's first batch, or
  /// `Batches::stand_ins`. For a stream, the first call must come before `first_batch` and `largest_batch`.
  const std::vector<Example>& opening();

  /// The batch of the next step, or any if there is none to come. It is given again by `feed`.
  PreparedBatch first_batch();

  /// All examples of a batch that is about as large as any. Of a stream, only the next is known.
  std::vector<Example> largest_batch();

  /// The batches of the steps to come.
  Feed feed();

  /// The first batches of the run, as many as it has, for a trial before its first step.
  Feed trial_feed(std::int64_t steps);

  /// Of the last step that was taken.
  std::int64_t epoch() const;
  bool ends_epoch() const;
  bool is_last_step() const;

  /// With a fraction, where the length of an epoch is known.
  double epochs_done() const;

  /// Of the next step.
  bool starts_epoch() const { return progress_.step == 0 || ends_epoch(); }

 private:
  StreamReader& reader();

  const FitInputs& inputs_;
  TrainerRun& run_;
  const Progress& progress_;
  std::optional<std::vector<Example>> opening_;
  std::optional<StreamReader> opening_reader_;  // A new run goes on with it, and so reads nothing twice.
  std::optional<StreamReader> reader_;
  TrainerOptions trial_options_;
};

}  // namespace levin::train
