#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "levin/trainer.hpp"
#include "train/loop/callback_list.hpp"

/// What a run keeps as JSON: `run.json` in its folder, and `state.json` in each checkpoint.
namespace levin::train {

inline constexpr std::string_view kRunFile = "run.json";

/// Every setting of a run, as resolved.
struct RunDescription {
  RunRecord application;  ///< Of it, the title and the settings are kept.
  Settings fixed;
  Settings changeable;
  std::filesystem::path checkpoint_folder;  ///< Empty if it is the usual one.

  /// These two are known only once the run is set up.
  RunInfo info;
  std::string parameters;
};

/// Where a stream stands after a step.
struct StreamPlace {
  std::int64_t epoch = 0;
  std::int64_t examples = 0;  ///< Those of that epoch that have been trained on.
  bool ends_epoch = false;
  /// The examples of the first epoch that have been trained on, and their hash, by which a resume knows a
  /// stream that has no fingerprint.
  std::int64_t hashed = 0;
  std::string hash;
};

/// How far a run has come. With the weights and the optimizer's state, it is all that a resume needs.
struct Progress {
  std::int64_t step = 0;
  std::int64_t logged_step = 0;
  /// False if the step's validation was interrupted, so that it and the row of the log are still to come.
  bool step_concluded = true;
  /// Set once the run has nothing left to do.
  std::optional<Status> completed;

  MetricValues step_metrics;
  MetricValues step_details;  ///< Its rate and gradient norm, which go into the log but not the result.
  MetricValues validation_metrics;
  std::optional<Result::Best> best;
  MetricValues best_metrics;
  Speed speed;
  CallbackStates callback_states;

  std::vector<Result::Best> runners_up;  ///< The next best, whose checkpoints are kept too.
  double rate_factor = 1;
  std::optional<double> found_rate;
  std::optional<int> found_parts;
  std::optional<StreamPlace> stream;
  Settings start;  ///< The hashes of loop/run_start.hpp. Runs of releases 0.1 and 0.2 have none.

  /// From the best down.
  std::vector<Result::Best> ranking() const;
};

struct RunFile {
  RunDescription description;
  /// Its status, step, metrics, best step and speed, once a call of `fit` has returned.
  std::optional<Result> result;
};

/// Nothing if there is no such file. One that is not Levin's, is damaged or is of a newer format is refused.
std::optional<RunFile> read_run_file(const std::filesystem::path& folder);
void write_run_file(const std::filesystem::path& folder, const RunFile& file);

struct SavedState {
  RunDescription description;
  Progress progress;
};

std::string encode_state(const SavedState& state);
SavedState decode_state(std::string_view text, std::string source);

/// The same before and after a setting has been through a file.
std::string setting_text(const Settings::mapped_type& value);

}  // namespace levin::train
