#pragma once

#include <optional>

#include "tasks/classification/class_table.hpp"
#include "tasks/classification/probe.hpp"

namespace levin::tasks {

/// One class or one value for a text or a pair, from a user's table.
class Classification : public RowTask<LabelledText> {
 public:
  using RowTask::RowTask;

  void read_data(RunSettings& settings) override;
  bool classifies_single_texts() const override { return !data().has_pairs(); }
  Purpose purpose() const override;
  std::optional<AuditTable> audit_table(std::size_t most_rows) const override;
  EncoderChoice choose_encoder(Language language, const EncoderLoader& load,
                               const TrainingOptions& training) override;
  TaskPlan prepare(RunSettings& settings, StartingModel& start) override;
  std::vector<std::int64_t> row_lengths(const models::SavedModel& start) const override;
  void on_resolved(const models::SavedModel& start, const TrainingOptions& training) override;
  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override;
  Model build(Parameters& parameters, const models::Config& config) const override;
  void on_examples(const RunExamples& examples) override;
  NamedArrays initial_head(Split split) override;
  void finish_model(models::SavedModel& model) const override;
  Correction calibrate(const TunedModels& models, bool is_first_worker) override;
  NamedArrays fit_scope(const TunedModels& models) const override;
  Assessment assess(const TunedModels& models) const override;
  KnownFeatures known_features() const override {
    return probe_ ? probe_->known_features() : KnownFeatures();
  }

 protected:
  TaskData data() const { return {head(), rows(Split::train), rows(Split::validation), scale_}; }

  /// Gives `start` the head to train. A new one reads the mean if it may, and the family can save that.
  void adapt_head(StartingModel& start, bool may_read_mean);

  std::vector<std::string> descriptions_;  // Of the classes, if the user gave any.

 private:
  TableFormat resolve_format(RunSettings& settings) const override;
  std::vector<LabelledText> read(const Source& source, Reading& reading) const override;
  Text key_text(const LabelledText& row) const override {
    return {row.text.first, row.text.second.value_or("")};
  }
  HoldOutRule hold_out_rule() const override;
  Strata strata() const override;
  bool can_cross_validate(const RunSettings& settings, const StartingModel& start) const;
  Correction calibrate_by_folds(const TunedModels& models, bool is_first_worker);

  bool is_regression_ = false;
  TargetScale scale_;

  // The same in every run of a search.
  Pooling pooling_ = Pooling::cls;
  std::optional<double> head_dropout_;  // If not the encoder's.
  bool needs_probe_ = false;
  bool calibrates_ = false;
  bool knows_rows_ = false;  // Whether the starting model has trained on some of these.
  bool uses_names_ = false;
  std::optional<models::SavedModel> untrained_;
  TrainingOptions training_;
  std::optional<Probe> probe_;
  double probe_scale_ = 1;

  // If the table is cross-validated: its folds, and each row's answer from the fold that judged it.
  std::vector<Fold> folds_;
  std::vector<Answer> fold_answers_;
  std::string head_scope_;
};

/// The same on one of GLUE's tasks, by BERT's published recipe.
std::unique_ptr<Task> create_glue_task(const FinetuneOptions& options);

}  // namespace levin::tasks
