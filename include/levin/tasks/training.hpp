#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iosfwd>
#include <optional>
#include <stop_token>
#include <string>

#include "levin/hub.hpp"
#include "levin/trainer.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// What decides the course of a run. A value that is not set is taken from the run that is resumed, or else
/// from the task's defaults.
struct Recipe {
  std::optional<std::int64_t> steps;  ///< Or `epochs`, but not both.
  std::optional<std::int64_t> epochs;
  std::optional<std::int64_t> batch_size;
  std::optional<int> sequence_length;
  std::optional<double> learning_rate;
  std::optional<std::string> optimizer;  ///< "adamw" (the default), "adam", "lamb", "muon" or "sgd".
  std::optional<std::string> schedule;   ///< "linear" (the default), "cosine", "wsd" or "constant".
  std::optional<double> warmup;          ///< Steps, or below 1 a fraction of them. By default 0.1.
  std::optional<double> weight_decay;    ///< By default 0.01.
  std::optional<double> clip_norm;       ///< By default 1. 0 is no limit.
  std::optional<double> dropout;         ///< By default the model's own.
  std::optional<std::uint64_t> seed;
};

/// What pretraining and fine-tuning share.
struct TrainingOptions {
  Recipe recipe;

  /// Hardware, the output folder, checkpoints, logs and callbacks. What `recipe` covers must not be set here.
  TrainerOptions trainer;

  /// Where the complete model is saved, if not in "model" in the output folder. A run that is stopped saves
  /// "unfinished-model" in the output folder.
  std::filesystem::path model_folder;

  /// Is given lines for the user while the run is prepared, such as the tensors that a model lacked.
  std::function<void(const std::string&)> on_message;
  hub::DownloadOptions download;

  /// A request to stop ends training with a checkpoint, and what comes before it with `Interrupted`.
  std::stop_token stop;

  /// As in `InferenceOptions`, for the work before and after training. Training itself has `show_progress`.
  std::ostream* progress = nullptr;

  /// Without it, warnings go to `on_message`. Those of the `Trainer` go to its callbacks.
  WarningSink on_warning;

  /// Leaves the checkpoints of a finished run, which otherwise go once its model is saved.
  bool keep_checkpoints = false;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
