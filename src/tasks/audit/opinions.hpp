#pragma once

#include <vector>

#include "tasks/audit/table.hpp"
#include "tasks/audit/vectors.hpp"

namespace levin::tasks {

struct LabelChance {
  int label = 0;
  double chance = 0;
};

/// What the other rows of a table say of one. Copies of its text have no say.
struct Opinion {
  std::size_t original = 0;  ///< The first row that has its text, or nearly.
  double remoteness = 0;     ///< See `remoteness_of`.

  std::vector<LabelChance> own;  ///< For each of the row's labels.
  std::vector<LabelChance>
      others;  ///< The likeliest label that it lacks, and then any more that are over a half.
};

/// One for each row.
std::vector<Opinion> opinions_of(const AuditTable& table, const AuditEncoder& encoder);

}  // namespace levin::tasks
