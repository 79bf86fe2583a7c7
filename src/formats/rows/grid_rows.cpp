#include "formats/rows/grid_rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "formats/cells.hpp"

namespace levin::formats {

void GridRows::name_columns(const Row& header, TableLayout layout, std::string title) {
  std::vector<Cells>& rows = first_rows().rows = std::move(layout.first_rows);
  rows.erase(rows.begin());
  for (const std::string& cell : header.cells) columns_.emplace_back(trimmed(cell));

  least_cells_ = most_cells_ = columns_.size();
  while (least_cells_ > 1 && columns_[least_cells_ - 1].empty()) --least_cells_;
  std::size_t used = least_cells_;
  for (const Cells& row : rows) {
    for (std::size_t i = used; i < std::min(row.size(), most_cells_); ++i) {
      if (!is_blank(row[i])) used = i + 1;
    }
  }
  columns_.resize(used);

  if (!title.empty() && !title.starts_with("sep=")) {
    header_warnings_.push_back(
        fmt::format("{}: the header is on {}; what is above it was left out, from \"{:.60}\" on", name(),
                    short_place(header.line), title));
  }
  if (options_.goes_by_number && !layout.header_named && !std::ranges::all_of(columns_, reads_like_name)) {
    header_warnings_.push_back(fmt::format(
        "{}: its first row, from \"{:.60}\" on, was taken as the header. If it is data, use `header = false`",
        name(), columns_.front()));
  }
}

// The first row is as likely as any other to be the odd one.
void GridRows::number_columns(TableLayout layout) {
  std::map<std::size_t, std::size_t> rows_by_width;
  std::size_t width = layout.first_rows.front().size();
  for (const Cells& row : layout.first_rows) ++rows_by_width[row.size()];
  for (const auto& [other, rows] : rows_by_width) {
    if (rows > rows_by_width[width]) width = other;
  }
  while (columns_.size() < width) columns_.push_back(std::to_string(columns_.size() + 1));
  least_cells_ = most_cells_ = width;
  first_rows().rows = std::move(layout.first_rows);
}

void GridRows::set_one_column(std::string name) {
  columns_ = {std::move(name)};
  least_cells_ = most_cells_ = 1;
}

std::optional<Row> GridRows::next() {
  std::int64_t empty_rows = 0;
  while (std::optional<Row> row = next_record()) {
    if (row->problem.empty() && (row->cells.size() != 1 || columns_.size() != 1 || !row->json.empty())) {
      if (all_blank(row->cells)) {
        ++empty_rows;
        continue;
      }
      fit_to_columns(*row);
      if (options_.header && columns_.size() > 1 && std::ranges::equal(row->cells, columns_, {}, trimmed)) {
        ++repeated_headers_;
        continue;
      }
    }
    inner_empty_rows_ += empty_rows;
    return row;
  }
  return std::nullopt;
}

void GridRows::resize(Row& row) {
  const auto lost = std::span(row.cells).subspan(std::min(row.cells.size(), columns_.size()));
  if (!std::ranges::all_of(lost, is_blank)) ++rows_with_lost_cells_;
  row.cells.resize(columns_.size());
  if (!row.json.empty()) row.json.resize(columns_.size());
}

std::vector<std::string> GridRows::warnings() const {
  std::vector<std::string> warnings = header_warnings_;
  if (inner_empty_rows_ > 0 && options_.answers_rows)
    warnings.insert(warnings.begin(), warning_of_empty_rows(inner_empty_rows_));
  if (repeated_headers_ > 0)
    warnings.push_back(fmt::format("{}: repeats of the header left out: {}", name(), repeated_headers_));
  return warnings;
}

std::vector<std::string> GridRows::warnings_of_lost_columns() const {
  if (rows_with_lost_cells_ == 0) return {};
  return {fmt::format("{}: cells in columns without a name were left out of {} rows. Name those columns",
                      name(), rows_with_lost_cells_)};
}

}  // namespace levin::formats
