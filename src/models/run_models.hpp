#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/models/folder.hpp"

/// The models of a run: its complete one, and the unfinished one that a stop leaves.
namespace levin::models {

/// In a run's folder.
inline constexpr const char* kUnfinishedFolder = "unfinished-model";
inline constexpr const char* kSavedFile = "saved.json";
inline constexpr const char* kSearchFile = "search.json";
inline constexpr const char* kRefitFolder = "refit";

/// What "saved.json" holds. Runs of releases 0.1 and 0.2 have none.
struct SavedRecord {
  /// The way from the run's folder to that of its model.
  std::string place;
  /// By such a way, the fingerprints of what the run may replace there. There are two while it does that.
  std::map<std::string, std::vector<std::string>> fingerprints;
  bool keeps_checkpoints = false;

  /// Once the run is finished: its result as JSON, and a hash of the `run.json` that belongs to that.
  std::string result;
  std::string run_hash;

  static std::optional<SavedRecord> read(const std::filesystem::path& run);

  /// A result may quote the rows of `sources`, and so is no more open than they are.
  void write(const std::filesystem::path& run, std::span<const std::filesystem::path> sources = {}) const;
};

/// A value of `SavedRecord::place`.
std::string place_of(const std::filesystem::path& model_folder, const std::filesystem::path& run);

/// Where the run saves its complete model, by its own records. Nothing if `run` is not a run's folder.
std::optional<std::filesystem::path> recorded_model_folder(const std::filesystem::path& run);

/// Has the model's config say that it is unfinished, and why: "its run was stopped at step 3".
void mark_unfinished(SavedModel& model, const std::string& reason);

/// For a model that a new run starts from.
void remove_unfinished_mark(SavedModel& model);

/// That reason, or nothing for a model that has no such mark.
std::string unfinished_reason(const std::filesystem::path& folder);

/// What to tell someone who loads the model in `folder`, which may be that of `run`. Nothing if it is
/// complete.
std::string unfinished_warning(const std::filesystem::path& folder, const std::filesystem::path& run);
std::string unfinished_warning(const SavedModel& model);

}  // namespace levin::models
