#pragma once

#include <span>

#include "levin/tasks/multi_label.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/multi_label/label_table.hpp"

namespace levin::tasks {

/// "micro_f1" and "macro_f1", as scikit-learn has them, of each row's `given` labels.
Evaluation score_labels(std::span<const MultiLabelRow> rows, std::span<const std::vector<int>> given,
                        const std::vector<std::string>& labels);

ReportSection label_confusions(std::span<const MultiLabelRow> rows, std::span<const std::vector<int>> given,
                               std::vector<std::string> labels);

struct LabelScores {
  Evaluation evaluation;
  ReportSection mistakes;
  ReportSection calibration;
};

LabelScores score_labels(const MultiLabelClassifier& classifier, std::span<const MultiLabelRow> rows);

}  // namespace levin::tasks
