#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/log_file.hpp"
#include "levin/callback.hpp"

/// The two forms in which a run's folder holds its log.
namespace levin::train {

inline constexpr std::string_view kMetricsFile = "metrics.csv";

/// A table with a row for each logged step. A metric that is new adds a column, and one that a row lacks
/// leaves its cell empty.
class MetricsCsv {
 public:
  /// Goes on from the file in `folder`, less its rows after `last_step`.
  MetricsCsv(const std::filesystem::path& folder, std::int64_t last_step);

  void append(std::int64_t step, const MetricValues& row);
  void sync();

 private:
  void rewrite(std::int64_t last_step);

  std::filesystem::path path_;
  std::vector<std::string> columns_;
  std::optional<LogFile> file_;
};

struct Point {
  double step = 0;
  double value = 0;
};
using Curve = std::vector<Point>;

/// The finite values of each column of the table in `folder`.
std::map<std::string, Curve> read_curves(const std::filesystem::path& folder);

/// Scalars for TensorBoard. Each process writes a file of its own.
class EventFile {
 public:
  /// Tells readers to forget what earlier files hold of steps after `last_step`.
  EventFile(const std::filesystem::path& folder, std::int64_t last_step);

  void append(std::int64_t step, const MetricValues& row);
  void sync() { file_.sync(); }

 private:
  LogFile file_;
};

/// Removes both, but no event file that another program wrote.
void remove_logs(const std::filesystem::path& folder);

}  // namespace levin::train
