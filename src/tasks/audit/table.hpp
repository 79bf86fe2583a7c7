#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"

namespace levin::tasks {

struct AuditRow {
  Text text;
  std::vector<int> labels;  ///< Ascending. A class is a list of one.
  std::int64_t line = 0;
  std::int64_t row = 0;
};

/// What an audit reads of a task's rows, in the order of their files.
struct AuditTable {
  models::HeadInfo head;
  bool is_multi_label = false;
  std::vector<AuditRow> rows;
  std::vector<AuditRow> validation;  ///< Only their texts and numbers count.
};

}  // namespace levin::tasks
