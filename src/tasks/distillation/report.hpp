#pragma once

#include "levin/report.hpp"
#include "levin/tasks/distillation.hpp"

/// A distillation in words, for the terminal and for its report.
namespace levin::tasks {

/// Such as "static loses 0.4 points (95% interval: 0.1 to 0.7), at 210 times the teacher's speed".
std::string verdict_line(const MeasuredModel& student, const MeasuredModel& teacher, bool by_labels);

/// These are for a finished one.
std::string summary_of(const Distillation& result, const DistillOptions& options);
std::vector<ReportSection> report_sections(const Distillation& result, const DistillOptions& options);

}  // namespace levin::tasks
