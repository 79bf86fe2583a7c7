#pragma once

#include <vector>

#include "levin/tasks/inference.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {

struct MultiLabelRow {
  Text text;
  std::vector<int> labels;  ///< Ascending. There may be none.
  std::int64_t line = 0;
};

inline Text input_of(const MultiLabelRow& row) { return row.text; }

/// From a table whose label is a list, or names with a separator, or several columns of names or of 0 and 1.
/// The labels are those that `source` was trained on, or else those in the file.
std::vector<MultiLabelRow> read_label_table(const Source& source, Reading& reading);

}  // namespace levin::tasks
