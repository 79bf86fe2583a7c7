#include "train/files/logs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/listing.hpp"
#include "core/mapped_file.hpp"
#include "formats/cells.hpp"
#include "formats/protobuf.hpp"
#include "formats/table_layout.hpp"
#include "formats/tfrecord.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;
using formats::parse_number;
using formats::ProtoWriter;

constexpr std::string_view kEventsPrefix = "events.out.tfevents.";
constexpr std::string_view kEventsSuffix = ".levin";

// Field numbers and values from TensorFlow's event.proto and summary.proto.
constexpr int kEventWallTime = 1, kEventStep = 2, kEventFileVersion = 3, kEventSummary = 5,
              kEventSessionLog = 7;
constexpr int kSummaryValue = 1, kValueTag = 1, kValueSimple = 2;
constexpr int kSessionStatus = 1, kSessionStart = 1;

// Names are kept to what needs no quotes and is no formula, so the table can be split at every comma.
std::string column_name(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return std::string_view(",;\"\t\r\n").find(c) != std::string_view::npos; }, '_');
  const bool clashes = name.empty() || name == "step" || formats::trimmed(name).find_first_of("=+-@") == 0;
  return clashes ? "_" + name : name;
}

std::string join_cells(const formats::Cells& cells) { return fmt::format("{}\n", fmt::join(cells, ",")); }

// Goes through a table that may be absent. It leaves out a last line that a crash has cut off.
class TableReader {
 public:
  explicit TableReader(const fs::path& path) : name_(path.string()) {
    if (is_present(path)) rest_ = file_.emplace(path).text();
    if (rest_.starts_with("\xEF\xBB\xBF")) rest_.remove_prefix(3);
    if (!next_line()) return;
    if (cells_.front() != "step") refuse_line();
    header_ = cells_;
    std::transform(cells_.begin() + 1, cells_.end(), header_.begin() + 1, column_name);
  }

  const std::vector<std::string>& header() const { return header_; }
  const formats::Cells& cells() const { return cells_; }

  /// Moves to the next row, and returns its step.
  std::optional<double> next_row() {
    if (!next_line()) return std::nullopt;
    const auto step = parse_number(cells_.front());
    if (!step || cells_.size() > header_.size()) refuse_line();
    return step;
  }

 private:
  bool next_line() {
    for (std::size_t end = rest_.find('\n'); end != std::string_view::npos; end = rest_.find('\n')) {
      std::string_view line = rest_.substr(0, end);
      rest_.remove_prefix(end + 1);
      ++line_number_;
      if (line.ends_with('\r')) line.remove_suffix(1);
      if (line.empty()) continue;
      cells_ = formats::split_plainly(line, ',');
      return true;
    }
    return false;
  }

  [[noreturn]] void refuse_line() const {
    refuse("{}, line {}: this is not as Levin wrote it; move the file away, and the run will begin a new one",
           name_, line_number_);
  }

  std::string name_;
  std::optional<MappedFile> file_;
  std::string_view rest_;
  std::int64_t line_number_ = 0;
  std::vector<std::string> header_;
  formats::Cells cells_;
};

double seconds_since_1970() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

ProtoWriter event_at(std::int64_t step) {
  return ProtoWriter().add_double(kEventWallTime, seconds_since_1970()).add_integer(kEventStep, step);
}

}  // namespace

MetricsCsv::MetricsCsv(const fs::path& folder, std::int64_t last_step)
    : path_(folder / kMetricsFile), columns_(TableReader(path_).header()) {
  if (columns_.empty()) columns_ = {"step", "loss"};
  rewrite(last_step);
}

void MetricsCsv::append(std::int64_t step, const MetricValues& row) {
  const std::size_t known_columns = columns_.size();
  std::vector<std::string> cells(known_columns);
  cells.front() = std::to_string(step);
  for (const auto& [name, value] : row) {
    const std::string column = column_name(name);
    const auto index = static_cast<std::size_t>(std::ranges::find(columns_, column) - columns_.begin());
    if (index == columns_.size()) columns_.push_back(column);
    cells.resize(columns_.size());
    cells[index] = fmt::format("{}", value);
  }
  if (columns_.size() > known_columns) rewrite(step);
  if (!file_) file_.emplace(path_);
  file_->append(join_cells(cells));
}

void MetricsCsv::sync() {
  if (file_) file_->sync();
}

void MetricsCsv::rewrite(std::int64_t last_step) {
  file_.reset();
  TableReader table(path_);
  AtomicFile file(path_);
  file.write(join_cells(columns_));
  while (const auto step = table.next_row()) {
    if (*step > static_cast<double>(last_step)) continue;
    auto cells = table.cells();
    cells.resize(columns_.size());
    file.write(join_cells(cells));
  }
  file.commit();
}

std::map<std::string, Curve> read_curves(const fs::path& folder) {
  std::map<std::string, Curve> curves;
  TableReader table(folder / kMetricsFile);
  while (const auto step = table.next_row()) {
    for (std::size_t i = 1; i < table.cells().size(); ++i) {
      const auto value = parse_number(table.cells()[i]);
      if (value && std::isfinite(*value)) curves[table.header()[i]].push_back({*step, *value});
    }
  }
  return curves;
}

// TensorBoard reads files in the order of their names, so the time in them is finer than a second.
EventFile::EventFile(const fs::path& folder, std::int64_t last_step)
    : file_(folder / fmt::format("{}{:.6f}{}", kEventsPrefix, seconds_since_1970(), kEventsSuffix)) {
  const auto start = ProtoWriter().add_integer(kSessionStatus, kSessionStart);
  file_.append(formats::frame_record(event_at(0).add_bytes(kEventFileVersion, "brain.Event:2").bytes()) +
               formats::frame_record(event_at(last_step + 1).add_message(kEventSessionLog, start).bytes()));
}

void EventFile::append(std::int64_t step, const MetricValues& row) {
  ProtoWriter summary;
  for (const auto& [name, value] : row) {
    summary.add_message(
        kSummaryValue,
        ProtoWriter().add_bytes(kValueTag, name).add_float(kValueSimple, static_cast<float>(value)));
  }
  file_.append(formats::frame_record(event_at(step).add_message(kEventSummary, summary).bytes()));
}

void remove_logs(const fs::path& folder) {
  remove_own_file(folder / kMetricsFile);
  for (const fs::path& path : checked_entries(folder, kEventsPrefix)) {
    if (path.extension() == kEventsSuffix) remove_own_file(path);
  }
}

}  // namespace levin::train
