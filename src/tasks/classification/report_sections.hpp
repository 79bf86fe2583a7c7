#pragma once

#include <span>
#include <vector>

#include "levin/report.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/classification/evaluate.hpp"

namespace levin::tasks {

std::string summary_of(const Evaluation& validation, const Baseline& baseline, bool is_cross_validated);

/// The parts of a report from which a user can improve the data. `outcomes` has one for each validation row.
std::vector<ReportSection> report_sections(const Evaluation& validation, const TaskData& data,
                                           std::span<const Outcome> outcomes);

}  // namespace levin::tasks
