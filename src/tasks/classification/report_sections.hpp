#pragma once

#include <span>
#include <vector>

#include "levin/report.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/classification/evaluate.hpp"

namespace levin::tasks {

Purpose purpose_of(const TaskData& data);

std::string summary_of(const Evaluation& validation, const Baseline& baseline, bool is_cross_validated);

/// The parts of a report from which a user can improve the data. `outcomes` has one for each validation row.
std::vector<ReportSection> report_sections(const Evaluation& validation, const TaskData& data,
                                           std::span<const Outcome> outcomes, bool is_calibrated);

/// Sentences on the two most confused classes, and on a threshold, where the mistakes are enough to tell.
std::vector<std::string> advice_on(const TaskData& data, std::span<const Outcome> outcomes);

}  // namespace levin::tasks
