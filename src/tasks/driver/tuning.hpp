#pragma once

#include <optional>

#include "levin/stored_run.hpp"
#include "tasks/driver/task.hpp"
#include "tasks/driver/used_words.hpp"

namespace levin::tasks {

/// The stages of fine-tuning with one set of settings. All workers make the same calls.
///
/// 1. `run` starts the head, then trains and validates.
/// 2. `finish` calibrates the head on the validation rows, and may refit: train on, with those rows too.
///
/// The two runs resume from their checkpoints. The other stages are quick, and are simply done again. It
/// saves no model.
class Tuning {
 public:
  /// Refers to `task`. `training` has the recipe in its `trainer`, and `start` the `head` of the result.
  Tuning(Task& task, TaskPlan plan, TrainingOptions training, Optimizer optimizer, models::SavedModel start);

  /// If it is `the_first` on this data, it tells the user of the rows, and of the tensors that did not match.
  void run(bool the_first);

  /// In the place of `run`, for work that is finished. Throws `InputError` if it had other settings or data.
  void expect_same_run();

  /// After a complete `run`. Gives the result of the refit, if there was one that was kept. `max_time` is for
  /// that.
  std::optional<Result> finish(Seconds max_time);

  const TrainerOptions& trainer() const { return training_.trainer; }
  const Result& result() const { return result_; }
  std::int64_t truncated_rows() const { return truncated_rows_; }

  /// Whether the last validations were clearly better than those before them.
  bool was_improving() const { return was_improving_; }

  /// After `run` or `finish`, on the first worker.
  TunedModels tuned_models() const;

 private:
  void make_datasets();
  void keep_frozen_states();
  std::unique_ptr<TaskDataset> as_trained(std::unique_ptr<TaskDataset> dataset) const;
  TrainerOptions validating_trainer(std::int64_t training_rows) const;
  TrainerOptions refitting_trainer(Seconds max_time) const;
  Model build(Parameters& parameters) const;
  void start_head(Parameters& parameters, Split split, const TrainerOptions& trainer);
  models::SavedModel finished_model(const Parameters& parameters) const;
  std::unique_ptr<Dataset> refit_examples();
  std::optional<Result> refit(const Correction& correction, Seconds max_time);
  void say(const std::string& line) const;

  Task* task_;
  TaskPlan plan_;
  TrainingOptions training_;
  Optimizer optimizer_;
  models::SavedModel start_;
  std::optional<UsedWords> used_words_;  // If `start_` has only those.
  std::shared_ptr<TaskDataset> train_;
  std::shared_ptr<TaskDataset> validation_;

  Result result_;
  std::int64_t truncated_rows_ = 0;
  bool was_improving_ = false;
  std::uint64_t fingerprint_ = 0;  // Of the first run's data and outcome.
  models::SavedModel validated_;
  std::optional<models::SavedModel> refitted_;
};

}  // namespace levin::tasks
