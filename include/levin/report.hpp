#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

/// A value in a picture.
struct ReportValue {
  double value = 0;
  std::optional<std::pair<double, double>> interval;
  std::string text;  ///< How a reader is told of it.
};

/// A bar on a scale from 0 to 1.
struct ReportBar {
  std::string name;
  ReportValue length;
};

/// Points that should lie on the diagonal, such as what happened against what a model predicted; or those of
/// a trade-off.
struct ReportPlot {
  struct Point {
    double x = 0;
    ReportValue y;
    std::string name;  ///< It stands beside the point.
  };
  std::string x_title;
  std::string y_title;
  std::vector<Point> points;
  bool has_shares = false;  ///< Both axes go from 0 to 1.

  /// Makes it a trade-off: `x` is above 0 and has a logarithmic axis, and a line marks this least `y` that is
  /// wanted.
  std::optional<double> least_y;
};

/// A part that an application adds to a run's report. All of it is plain text, and is escaped.
struct ReportSection {
  std::string title;
  std::string text;
  /// A table, if there are rows. The first cell of each row names it.
  std::vector<std::string> header;
  std::vector<std::vector<std::string>> rows;
  /// Shades each number by its share of its row, with a colour of its own for the diagonal, as suits a
  /// confusion matrix.
  bool shaded = false;

  std::vector<std::string> items;  ///< A list.
  std::vector<ReportBar> bars;     ///< The first stands out.
  ReportPlot plot;

  /// Pictures that follow each other stand side by side, where there is room.
  bool is_picture() const { return (shaded && !rows.empty()) || !plot.points.empty(); }
};

/// Writes `report.html` in a run's folder, from the `run.json` and `metrics.csv` there. The `Trainer` does so
/// itself at the end, and now and then before. Call it afterwards to add sections. Nobody gets to read the
/// report who cannot read the `sources`, which are the files that the sections quote.
void write_report(const std::filesystem::path& folder, const std::vector<ReportSection>& sections = {},
                  const std::vector<std::filesystem::path>& sources = {});

/// The same for a reader who wants to know of the model rather than its run. It opens with the `title` and
/// the `sections`, folds long tables, and ends with the run's result, settings and curves.
void write_model_report(const std::filesystem::path& folder, const std::string& title,
                        const std::vector<ReportSection>& sections,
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
