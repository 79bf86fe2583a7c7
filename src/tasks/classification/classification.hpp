#pragma once

#include <optional>

#include "tasks/classification/probe.hpp"
#include "tasks/classification/task_data.hpp"
#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// One class or one value for a text or a pair, from a user's table or from one of GLUE's tasks.
class Classification final : public Task {
 public:
  /// Throws `InputError` if the options contradict each other.
  explicit Classification(const FinetuneOptions& options);

  void read_data(RunSettings& settings) override;
  std::int64_t skipped_rows() const override { return data_.skipped_rows; }
  TaskPlan prepare(RunSettings& settings, StartingModel& start) override;
  void on_resolved(const models::SavedModel& start, const TrainingOptions& training) override;
  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override;
  Model build(Parameters& parameters, const models::Config& config) const override;
  NamedArrays initial_head(Split split) override;
  void finish_model(models::SavedModel& model) const override;
  Correction calibrate(const TunedModels& models, bool is_first_worker) override;
  Assessment assess(const TunedModels& models) const override;

 private:
  TableFormat resolve_format(const RunSettings& settings) const;
  void record_data(RunSettings& settings) const;
  bool adapt_head(StartingModel& start);
  bool resolve_validation(RunSettings& settings, const Tokenizer& tokenizer);
  void write_submissions(const Classifier& classifier) const;
  std::filesystem::path submission_file(const Glue::TestSet& set) const;

  const FinetuneOptions& options_;
  std::optional<Glue> glue_;
  TaskData data_;
  std::optional<std::vector<std::string>> coverage_warnings_;
  LabelledTexts all_rows_;  // Only for a refit.

  // The same in every run.
  bool adaptive_ = false;
  Pooling pooling_ = Pooling::cls;
  std::optional<double> head_dropout_;  // If not the encoder's.
  bool needs_probe_ = false;
  std::optional<Probe> probe_;
  std::optional<models::SavedModel> untrained_;  // For pairs with amounts.
  std::string head_scope_;
};

}  // namespace levin::tasks
