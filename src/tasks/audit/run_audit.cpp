#include "tasks/audit/run_audit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tasks/audit/suspects.hpp"

namespace levin::tasks {

std::optional<RunAudit> RunAudit::of(const Task& task, const FinetuneOptions& options,
                                     const StartingModel& start) {
  // A run on a larger table may be shorter than a pass over it.
  constexpr std::size_t kMostRows = 20'000;
  if (options.train.empty() || options.training.trainer.output.empty()) return std::nullopt;
  std::optional<AuditTable> table = task.audit_table(kMostRows);
  if (!table) return std::nullopt;
  RunAudit audit(*std::move(table));
  const std::vector<AuditRow>& rows = audit.table_.rows;
  if (rows.empty()) {
    audit.excuse_ = fmt::format("The table has over {} rows.", kMostRows);
  } else if (std::ranges::any_of(rows, [&](const AuditRow& row) { return start.seen.contains(row.text); })) {
    audit.excuse_ = "The starting model has trained on some of the rows, and would repeat their labels.";
  } else if (!start.seen.is_whole()) {
    audit.excuse_ =
        "The starting model was fine-tuned on rows that are not known, and may repeat their labels.";
  } else {
    audit.encoder_ = start.model;
  }
  return audit;
}

RunAudit::Findings RunAudit::findings(const Task& task, const TunedModels& models) const {
  constexpr std::size_t kShown = 100;
  if (!encoder_)
    return {{.title = kSuspectsTitle, .text = excuse_ + " To find suspect rows, run levin audit."}};
  AuditEncoder encoder{*encoder_, models.inference, task.known_features(),
                       models.validated.head.sequence_length};
  encoder.options.on_warning = [](const std::string& /*told_by_the_run*/) {};
  const Audit audit = find_suspects(table_, encoder);
  return {section_of(audit, kShown), std::ranges::count(audit.suspects, SuspectKind::label, &Suspect::kind)};
}

}  // namespace levin::tasks
