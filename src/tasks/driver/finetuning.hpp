#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "tasks/audit/run_audit.hpp"
#include "tasks/driver/model_report.hpp"
#include "tasks/driver/tuning.hpp"

namespace levin::tasks {

/// One call of `finetune`: its task, whose data are read once, and the one or more runs on them.
class Finetuning {
 public:
  /// Throws `InputError` if the options contradict each other.
  explicit Finetuning(const FinetuneOptions& options);

  /// Runs or resumes one run. What `training` leaves open is resolved as in the first one.
  Tuning train(TrainingOptions training);

  /// The same up to the training.
  Tuning set_up(TrainingOptions training);

  /// Takes a complete run through its last stages. On the first worker, the result has a `validation` once
  /// they are done too.
  FinetuneResult conclude(Tuning& tuning);

  /// After such a result, in the output folder. The run's record gets the same figures, and its rows.
  void write_report(std::vector<ReportSection> sections = {}) const;

  /// The files that the rows come from, and `another` if it is given.
  std::vector<std::filesystem::path> sources(const std::filesystem::path& another = {}) const;

  /// After the first call of `train`.
  const Monitor& monitor() const { return monitor_; }

 private:
  void read_data(RunSettings& settings);
  StartingModel load_start(RunSettings& settings);
  std::string resolve_prompt(RunSettings& settings, const models::SavedModel& model) const;
  void find_seen_rows(const RunSettings& settings, StartingModel& start);
  void keep_seen_rows(TrainerOptions& trainer) const;
  SeenRowsRecord seen_rows() const;
  Seconds time_left() const;
  void assess(const Tuning& tuning, FinetuneResult& result);

  const FinetuneOptions& options_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::string task_name_;
  std::unique_ptr<Task> task_;
  std::optional<RunAudit> audit_;
  Settings first_settings_;
  Chosen chosen_;
  Monitor monitor_;
  SeenRowsRecord start_rows_;  // It has no `after`.
  std::filesystem::path start_rows_file_;
  MetricValues metrics_;
  ModelReport report_;
};

}  // namespace levin::tasks
