#include "formats/workbook/workbook.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/cells.hpp"
#include "formats/utf8.hpp"

namespace levin::formats {

std::optional<Row> Sheet::next() {
  while (rows_.empty()) {
    if (!xml_.step(*this)) return std::nullopt;
  }
  SparseRow& sparse = rows_.front();
  const auto width = static_cast<std::size_t>(std::ranges::max(sparse.cells, {}, &Cell::column).column + 1);
  Row row{.line = sparse.number++, .cells = Cells(width), .json = Cells(width), .remark = sparse.remark};
  std::size_t bytes = 0;
  for (const Cell& cell : sparse.cells) {
    row.cells[cell.column] = cell.text;
    row.json[cell.column] = cell.kind == Value::json ? cell.text : "";
    // `set_cell` has counted the text once.
    if (sparse.is_repeat) bytes += cell.text.size();
  }
  fill_merged_cells(row);
  expansion_.add(bytes + row.cells.size() * sizeof(std::string), stored_bytes_, name_);
  sparse.is_repeat = true;
  if (--sparse.count == 0) rows_.pop_front();
  return row;
}

void Sheet::fill_merged_cells(Row& row) {
  std::erase_if(merged_values_, [&](const auto& entry) { return entry.second.last < row.line; });
  for (const auto& [column, value] : merged_values_) {
    expansion_.add(value.text.size(), stored_bytes_, name_);
    row.cells.resize(std::max(row.cells.size(), column + 1));
    row.json.resize(row.cells.size());
    row.cells[column] = value.text;
    row.json[column] = value.json;
  }
  for (auto [merge, end] = merges_.equal_range(row.line); merge != end; ++merge) {
    const auto column = static_cast<std::size_t>(merge->second.column);
    if (column < row.cells.size() && !row.cells[column].empty() && !merged_values_.contains(column))
      merged_values_[column] = {row.cells[column], row.json[column], merge->second.last};
  }
}

void Sheet::merge_down(std::int64_t column, std::int64_t first, std::int64_t last) {
  if (first < 1 || last <= first || column < 0 || column >= kMaxSheetColumns) return;
  merges_.emplace(first, Merge{column, last});
}

std::vector<std::int64_t> Sheet::ends_of_merges(std::int64_t number) const {
  std::vector<std::int64_t> ends(kMaxSheetColumns);
  for (const auto& [first, merge] : merges_) {
    if (first > number) break;
    ends[merge.column] = std::max(ends[merge.column], merge.last);
  }
  return ends;
}

void Sheet::set_cell(std::int64_t column, std::string cell, Value kind) {
  if (cell.empty()) return;
  if (column < 0 || column >= kMaxSheetColumns || std::ssize(row_.cells) == kMaxSheetColumns)
    refuse("{} has a cell beyond the limit of {} columns, below row {}", name_, kMaxSheetColumns,
           last_number_);
  // Many cells may refer to one long text, before any row is taken.
  expansion_.add(cell.size(), stored_bytes_, name_);
  row_.cells.push_back(
      {column, valid_utf8_prefix(cell) < cell.size() ? with_valid_utf8(cell) : std::move(cell), kind});
}

void Sheet::append(std::string_view piece, std::string& text) const {
  constexpr std::size_t kMaxCellBytes = std::size_t{16} << 20;
  if (text.append(piece).size() > kMaxCellBytes)
    refuse("{} has a cell of more than the limit of {}, below row {}", name_, format_bytes(kMaxCellBytes),
           last_number_);
}

void Sheet::end_row(std::int64_t number, std::int64_t count) {
  SparseRow row = std::exchange(row_, {});
  const auto is_empty = [](const Cell& cell) { return is_blank(cell.text); };
  if (std::ranges::all_of(row.cells, is_empty)) return;
  if (number <= last_number_ || count < 1)
    refuse("{} is damaged: its rows are out of order after row {}", name_, last_number_);
  last_number_ = number + count - 1;
  if (last_number_ > kMaxSheetRows)
    refuse("{} has more than the limit of {} rows; save it as CSV", name_, kMaxSheetRows);
  row.number = number;
  row.count = count;
  rows_.push_back(std::move(row));
}

std::optional<std::string> shortest_number(std::string_view stored) {
  constexpr double kLargestWhole = 1e19;  // Ids are written out, as far as 64 bits reach.
  const std::optional<double> value = parse_number(stored);
  if (!value) return std::nullopt;
  if (!stored.starts_with('0') && stored.find_first_not_of("0123456789") == std::string_view::npos)
    return std::string(stored);
  const bool is_whole = std::floor(*value) == *value && std::abs(*value) < kLargestWhole;
  return is_whole ? fmt::format("{:.0f}", *value) : fmt::format("{}", *value);
}

std::string plain_date(std::string iso) {
  constexpr std::string_view kMidnight = "T00:00:00";
  if (iso.ends_with(kMidnight)) iso.resize(iso.size() - kMidnight.size());
  std::ranges::replace(iso, 'T', ' ');
  return iso;
}

}  // namespace levin::formats
