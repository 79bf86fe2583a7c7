#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/training.hpp"
#include "models/replacement.hpp"
#include "models/run_models.hpp"

namespace levin::tasks {

/// The folder of a search's runs.
inline constexpr const char* kSearchFolder = "search";

/// The setting by which a refit knows the run that it follows.
inline constexpr const char* kFirstRunSetting = "validated run";

/// What one call of `finetune` or `pretrain` leaves in its output folder and its model's folder.
///
/// The model's folder gets only a complete model, and only if it holds none, or just the files that this run
/// saved there. A finished run keeps its result in the place of its checkpoints.
class RunOutput {
 public:
  enum class Kind : std::uint8_t { finetuning, search, pretraining };

  /// `first_run` is the folder of the first `Trainer` run: the output folder, but for a search. It changes
  /// nothing, and throws `InputError` if the work would end in writing over someone else's model.
  RunOutput(const TrainingOptions& options, Kind kind, std::filesystem::path first_run);
  RunOutput(const RunOutput&) = delete;
  RunOutput& operator=(const RunOutput&) = delete;

  /// For every run of the call. When one starts to train, it clears what an earlier run has left.
  std::shared_ptr<Callback> callback();

  /// Whether an earlier call has done all the work.
  bool is_finished() const { return is_finished_; }

  /// For such a run, once its settings are known to be the same: its result. An edited model stays as it is.
  std::string repeat();

  /// These are for the first worker. `finish` comes after the complete model and the report are saved.
  void save_unfinished(models::SavedModel model, const std::string& reason) const;
  void save(const models::SavedModel& model);
  void finish(std::string result, std::span<const std::filesystem::path> quoted_files = {});

  /// Whether the model's folder holds just the model that this run finished with.
  bool has_final_model() const;

  const std::filesystem::path& model_folder() const { return model_folder_; }
  std::filesystem::path unfinished_folder() const;

 private:
  class Start;

  void adopt_older_run();
  bool may_replace(const std::string& fingerprint) const;
  bool is_final(const std::string& fingerprint) const;
  [[noreturn]] void refuse_foreign_model(std::string_view then) const;
  void on_start(const RunState& state);
  void clear_earlier_run();
  void replace_model(const models::FolderAction& write);
  void write_record() const;
  void tidy() const;
  std::string hash_of_run() const;
  std::vector<std::filesystem::path> inner_runs() const;

  TrainingOptions options_;
  Kind kind_;
  std::filesystem::path output_;
  std::filesystem::path first_run_;
  std::filesystem::path model_folder_;
  std::string place_;
  models::SavedRecord record_;
  std::optional<RunRecord> earlier_;  // From the output folder's run.json, before this call.
  bool is_finished_ = false;
  bool is_adopted_ = false;  // The model is of an older release's run, which has not trained since.
  bool has_started_ = false;
};

/// The reason for `save_unfinished` after such a result.
std::string stopped_at(const Result& result);

}  // namespace levin::tasks
