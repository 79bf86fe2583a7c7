// Suspects as JSON, as CSV, and as a table in a page.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/number_text.hpp"
#include "formats/cells.hpp"
#include "levin/files.hpp"
#include "tasks/audit/suspects.hpp"
#include "tasks/driver/report_parts.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using Cells = std::vector<std::string>;

std::string lines_of(const Cells& labels) {
  return labels.empty() ? "no label" : fmt::format("{}", fmt::join(labels, "\n"));
}

std::string finding_of(const Suspect& suspect) {
  std::string suggestion = "suggested: " + lines_of(suspect.suggested.value_or(Cells()));
  const std::int64_t other = suspect.other_row.value_or(0);
  switch (suspect.kind) {
    case SuspectKind::label: return suggestion;
    case SuspectKind::duplicate: return fmt::format("duplicate of row {}", other);
    case SuspectKind::conflict: return fmt::format("conflict with row {}\n{}", other, suggestion);
    case SuspectKind::outlier: return "outlier";
    case SuspectKind::leak: return fmt::format("also validation row {}", other);
  }
  return {};
}

void write_csv(const Audit& audit, const fs::path& output) {
  const auto cell_of = [&](const Cells& labels) {
    return fmt::format("{}", fmt::join(labels, audit.label_separator));
  };
  AtomicFile file(output);
  file.limit_access(audit.sources);
  file.write(
      formats::csv_line(Cells{"row", "kind", "text", "label", "suggested", "score", "line", "other_row"}));
  for (const Suspect& suspect : audit.suspects) {
    file.write(formats::csv_line(Cells{std::to_string(suspect.row), std::string(to_string(suspect.kind)),
                                       suspect.text, cell_of(suspect.labels),
                                       cell_of(suspect.suggested.value_or(Cells())),
                                       JsonValue::score(suspect.score).text(), std::to_string(suspect.line),
                                       suspect.other_row ? std::to_string(*suspect.other_row) : ""}));
  }
  file.commit();
}

std::string extension_of(const fs::path& output) { return formats::folded(output.extension().string()); }

}  // namespace

std::string_view to_string(SuspectKind kind) {
  switch (kind) {
    case SuspectKind::label: return "label";
    case SuspectKind::duplicate: return "duplicate";
    case SuspectKind::conflict: return "conflict";
    case SuspectKind::outlier: return "outlier";
    case SuspectKind::leak: return "leak";
  }
  return {};
}

JsonValue Audit::to_json(const Suspect& suspect) const {
  const auto shown = [&](const Cells& labels) {
    return is_multi_label ? JsonValue(labels) : JsonValue(labels.at(0));
  };
  return JsonValue::object({{"row", suspect.row},
                            {"kind", to_string(suspect.kind)},
                            {"text", suspect.text},
                            {"label", shown(suspect.labels)},
                            {"suggested", suspect.suggested ? shown(*suspect.suggested) : JsonValue()},
                            {"score", JsonValue::score(suspect.score)},
                            {"line", suspect.line},
                            {"other_row", suspect.other_row}});
}

ReportSection section_of(const Audit& audit, std::size_t most) {
  ReportSection section{.title = kSuspectsTitle,
                        .text = audit.summary,
                        .header = {"row", "line", "text", "label", "finding", "score"}};
  if (!audit.suspects.empty())
    section.text +=
        " A suggestion comes from a model that never saw the row. Rows count from 0, and lines from 1.";
  if (audit.suspects.size() > most)
    section.text += fmt::format(" Here are the first {}, and levin audit lists all.", most);
  if (audit.skipped > 0)
    section.text += fmt::format(" This leaves out {}.", counted(audit.skipped, "bad row"));
  for (const std::string& warning : audit.warnings) section.text += "\nWarning: " + warning + '.';
  for (const Suspect& suspect : std::span(audit.suspects).first(std::min(most, audit.suspects.size()))) {
    section.rows.push_back({std::to_string(suspect.row), std::to_string(suspect.line),
                            shortened(suspect.text), lines_of(suspect.labels), finding_of(suspect),
                            figure(suspect.score)});
  }
  return section;
}

void Audit::expect_writable(const fs::path& output) {
  if (extension_of(output) != ".csv" && extension_of(output) != ".html")
    refuse("`output` must end in .csv or .html, and {} does not", output.string());
}

void Audit::write(const fs::path& output) const {
  expect_writable(output);
  expect_no_input_among({output}, sources, "output file");
  if (output.has_parent_path()) make_folder(output.parent_path());
  if (extension_of(output) == ".csv") return write_csv(*this, output);
  const std::string title = sources.empty() ? "Audit" : "Audit of " + sources.front().filename().string();
  write_page(output, title, {section_of(*this, suspects.size())}, sources);
}

}  // namespace levin::tasks
