#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "levin/report.hpp"
#include "train/files/logs.hpp"

namespace levin::train {

inline constexpr std::string_view kReportFile = "report.html";

/// Makes any text safe between tags and in a quoted attribute.
std::string escape_html(std::string_view text);

struct Line {
  bool is_validation = false;
  Curve curve;  ///< Not empty, and finite.
};

/// An SVG element with the lines over steps. It takes its colours from the classes "grid", "training" and
/// "validation".
std::string draw_chart(std::string_view title, const std::vector<Line>& lines);

/// An SVG element with the plot's finite points and its diagonal, or nothing if it has no such point.
std::string draw_plot(const ReportPlot& plot);

}  // namespace levin::train
