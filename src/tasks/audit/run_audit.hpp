#pragma once

#include <optional>

#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// The audit in the report of a `finetune`. It finds what `audit` finds with the run's starting model.
class RunAudit {
 public:
  /// Once the task has read its rows, and before it prepares `start`. Nothing, if there will be no such
  /// section.
  static std::optional<RunAudit> of(const Task& task, const FinetuneOptions& options,
                                    const StartingModel& start);

  struct Findings {
    ReportSection section;
    std::int64_t doubtful_labels = 0;
  };
  Findings findings(const Task& task, const TunedModels& models) const;

 private:
  explicit RunAudit(AuditTable table) : table_(std::move(table)) {}

  AuditTable table_;
  std::optional<models::SavedModel> encoder_;
  std::string excuse_;  // Why there is no encoder, and so no audit.
};

}  // namespace levin::tasks
