#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

/// A part that an application adds to a run's report. All of it is plain text, and is escaped.
struct ReportSection {
  std::string title;
  std::string text;
  /// A table, if there are rows. The first cell of each row names it.
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  /// Shades each number by its share of its row, as suits a confusion matrix.
  bool shaded = false;
};

/// Writes `report.html` in a run's folder, from the `run.json` and `metrics.csv` there. The `Trainer` does so
/// itself at the end, and now and then before. Call it afterwards to add sections. Nobody gets to read the
/// report who cannot read the `sources`, which are the files that the sections quote.
void write_report(const std::filesystem::path& folder, const std::vector<ReportSection>& sections = {},
                  const std::vector<std::filesystem::path>& sources = {});

/// Writes a page in the same style that has nothing but a title and `sections`.
void write_page(const std::filesystem::path& file, const std::string& title,
                const std::vector<ReportSection>& sections,
                const std::vector<std::filesystem::path>& sources = {});

/// Replaces the metrics of a run's result in its `run.json`, and so in later reports. That is for a model
/// which was measured again after training, as when it was calibrated.
void record_metrics(const std::filesystem::path& folder, const std::map<std::string, double>& metrics);

}  // namespace levin

#pragma GCC visibility pop
