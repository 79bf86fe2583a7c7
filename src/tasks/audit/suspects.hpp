#pragma once

#include "levin/report.hpp"
#include "levin/tasks/audit.hpp"
#include "tasks/audit/table.hpp"
#include "tasks/audit/vectors.hpp"

namespace levin::tasks {

inline constexpr const char* kSuspectsTitle = "Suspect rows";

/// It sets all of the result but its `model`, its `sources` and the rows that were `skipped`.
Audit find_suspects(const AuditTable& table, const AuditEncoder& encoder);

/// The summary, and a table of the first `most` suspects.
ReportSection section_of(const Audit& audit, std::size_t most);

}  // namespace levin::tasks
