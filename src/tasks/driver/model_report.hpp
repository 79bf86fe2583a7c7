#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tasks/audit/run_audit.hpp"
#include "tasks/driver/task.hpp"

namespace levin::tasks {

/// What `finetune` tells of its model, in the order in which a reader needs it: what it is for, how good it
/// is, what to do next, the pictures, what was not read, the suspect rows, and the task's own tables.
struct ModelReport {
  std::string title;
  std::vector<ReportSection> sections;
};

/// What is known of a complete run.
struct ReportFacts {
  const FinetuneOptions& options;
  const Task& task;
  const models::HeadInfo& head;
  const FinetuneResult& result;         ///< With its `validation` and `summary`.
  std::vector<ReportSection> sections;  ///< The task's own,
  std::vector<std::string> advice;      ///< and its advice.
  std::optional<RunAudit::Findings> audit;
};

ModelReport model_report(const ReportFacts& facts);

/// A report's reader may know options as flags or as members, so it has neither.
std::string without_option_names(std::string text);

}  // namespace levin::tasks
