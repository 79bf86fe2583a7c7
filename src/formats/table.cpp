#include "formats/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 20;
constexpr std::size_t kMostLateMembers = 1000;

}  // namespace

std::optional<std::size_t> TableReader::find_column(std::string_view name) const {
  const std::string key = folded(name);
  if (std::ranges::count(folded_columns_, key) > 1) {
    refuse("{} has more than one column named \"{}\"; rename one, or give the column's number", name_, name);
  }
  if (const auto found = std::ranges::find(folded_columns_, key); found != folded_columns_.end()) {
    return found - folded_columns_.begin();
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    if (key == std::to_string(i + 1)) return i;
  }
  return std::nullopt;
}

std::size_t TableReader::column(std::string_view name) const {
  if (const auto index = find_column(name)) return *index;
  refuse("{} has no column \"{}\"; its columns are \"{:.60}\"", name_, name, fmt::join(columns_, "\", \""));
}

std::size_t TableReader::column_anywhere(const std::string& name) {
  if (!may_have_later_columns() || find_column(name)) return column(name);
  json_->add(name);
  columns_ = json_->names();
  folded_columns_.push_back(folded(name));
  decimal_marks_ += '.';
  for (Cells& row : layout_.first_rows) row.emplace_back();
  columns_never_met_.insert(columns_.size() - 1);
  return columns_.size() - 1;
}

bool TableReader::has_more_rows_than(std::int64_t count) const {
  if (path_ == "-" || !share_read()) return false;
  // Lines are far quicker to count. There are no fewer of them, and without quotes no more.
  LineReader lines(path_, {.encoding = options_.encoding, .keep_damaged = true});
  bool has_quotes = false;
  for (std::int64_t rows = options_.header && !json_ ? -1 : 0; rows <= count;) {
    const std::optional<std::string_view> line = lines.next();
    if (!line) return false;
    if (line->find_first_not_of(",;|\t ") != std::string_view::npos) ++rows;
    has_quotes = has_quotes || line->find('"') != std::string_view::npos;
  }
  if (json_ || !has_quotes) return true;
  TableOptions options = options_;
  options.most_rows_to_sample = 0;
  TableReader table(path_, options);
  while (table.rows_ - table.skipped_rows_ <= count) {
    if (!table.next()) return false;
  }
  return true;
}

bool TableReader::ready() {
  for (std::size_t distance = 0; distance < kSampleLines; ++distance) {
    if (distance == ahead_.size() && !lines_.ready()) return false;
    const Line* line = line_ahead(distance);
    if (line == nullptr || text_lines_ || !is_blank(line->text)) break;
  }
  return true;
}

std::optional<Row> TableReader::next() {
  std::int64_t empty_rows = 0;
  while (const Line* line = line_ahead(0)) {
    if (!text_lines_ && is_blank(line->text)) {
      ahead_.pop_front();
      ++empty_rows;
      continue;
    }
    const bool has_backslash_quote = line->text.find("\\\"") != std::string::npos;
    Row row;
    std::string problem = json_ ? read_json(row) : read_delimited(row);
    if (problem.empty() && !json_ && std::max(columns_.size(), row.cells.size()) > 1) {
      if (all_blank(row.cells)) {
        ++empty_rows;
        continue;
      }
      problem = fit_to_columns(row);
      if (options_.header && std::ranges::equal(row.cells, columns_, {}, trimmed)) {
        ++repeated_headers_;
        continue;
      }
    }
    inner_empty_rows_ += std::exchange(empty_rows, 0);
    ++rows_;
    if (problem.empty()) return row;
    if (has_backslash_quote && !json_)
      problem += " (a quote after a backslash, as Spark writes it, is not understood)";
    reject(row, problem);
  }
  if (2 * skipped_rows_ > rows_) {
    refuse("{}: {} of its {} rows are bad, which is too many to skip. The first is on {}", name_,
           skipped_rows_, rows_, first_skipped_);
  }
  return std::nullopt;
}

bool TableReader::expect_texts(const Row& row, std::span<const std::size_t> columns) {
  for (const std::size_t column : columns) {
    if (!json_ || !is_nested(row.json[column])) continue;
    reject(row, fmt::format("\"{}\" holds a JSON {}, not a text", columns_[column],
                            row.json[column].starts_with('[') ? "list" : "object"));
    return false;
  }
  return true;
}

std::string TableReader::as_json(const Row& row, std::size_t column) const {
  if (!json_) return quoted_for_json(row.cells[column]);
  return row.json[column].empty() ? "null" : row.json[column];
}

const TableReader::Line* TableReader::line_ahead(std::size_t distance) {
  while (ahead_.size() <= distance) {
    const auto text = lines_.next();
    if (!text) return nullptr;
    ahead_.push_back({std::string(*text), lines_.line_number(), lines_.damaged()});
  }
  return &ahead_[distance];
}

/// Drops the lines of a record. Gives what is wrong with their bytes, or else `problem`.
std::string TableReader::take_lines(std::size_t count, std::string problem) {
  for (; count > 0; --count, ahead_.pop_front()) {
    if (ahead_.front().damaged)
      problem = "the row is not valid " + lines_.encoding() + "; " + LineOptions().advice;
  }
  return problem;
}

std::string TableReader::read_json(Row& row) {
  row.line = ahead_[0].number;
  try {
    // Some files have names of their own in each line, which would make every row as wide as all of them.
    const bool adds = takes_new_members_ && json_->names().size() < columns_.size() + kMostLateMembers;
    row.json = json_->values_of(ahead_[0].text,
                                adds ? JsonColumns::NewMembers::add : JsonColumns::NewMembers::leave_out);
    std::ranges::transform(row.json, std::back_inserter(row.cells), cell_of);
    std::erase_if(columns_never_met_, [&](std::size_t column) { return !row.json[column].empty(); });
  } catch (const InputError& error) {
    return take_lines(1, error.what());
  }
  return take_lines(1, "");
}

bool TableReader::is_whole_row(const Line& line) const {
  const auto cells = static_cast<std::size_t>(std::ranges::count(line.text, '\t') + 1);
  return layout_.delimiter == '\t' && !layout_.quotes_are_sure && cells >= least_cells_ &&
         cells <= most_cells_;
}

/// Whether, between tabs, this line and the next are both whole rows: then an open quote is just text.
bool TableReader::stands_alone() {
  if (!is_whole_row(ahead_[0])) return false;
  std::size_t distance = 1;
  while (line_ahead(distance) != nullptr && distance < kSampleLines && ahead_[distance].text.empty())
    ++distance;
  return distance == ahead_.size() || is_whole_row(ahead_[distance]);
}

std::string TableReader::read_delimited(Row& row) {
  using State = RecordParser::State;
  row.line = ahead_[0].number;
  if (layout_.quotes) {
    RecordParser parser(layout_.delimiter);
    State state = parser.add_line(ahead_[0].text);
    std::size_t count = 1;
    if (state == State::in_quotes && (row.line < quotes_fail_before_ || stands_alone()))
      state = State::malformed;
    for (std::size_t bytes = 0;
         state == State::in_quotes && bytes < kMaxRecordBytes && line_ahead(count) != nullptr;) {
      bytes += ahead_[count].text.size() + sizeof(Line);
      state = parser.add_line(ahead_[count++].text);
    }
    if (state == State::complete) {
      row.cells = std::move(parser.cells());
      return take_lines(count, "");
    }
    quotes_fail_before_ = std::max(quotes_fail_before_, ahead_[count - 1].number);
    if (!is_whole_row(ahead_[0])) {
      const bool gave_up = state == State::in_quotes && line_ahead(count) != nullptr;
      return take_lines(1,
                        fmt::format("a field opens with a quote but does not end with one{}; quote the whole "
                                    "field, and double each quote inside it",
                                    gave_up ? " within the limit of " + format_bytes(kMaxRecordBytes) : ""));
    }
  }
  row.cells = split_plainly(ahead_[0].text, layout_.delimiter);
  return take_lines(1, "");
}

std::string TableReader::fit_to_columns(Row& row) {
  Cells& cells = row.cells;
  // A stray delimiter at the end is harmless. One further left pushes a value into the column that is blank.
  const bool is_shifted = rows_end_blank_ && cells.size() > most_cells_ && !is_blank(cells[most_cells_ - 1]);
  while (!is_shifted && cells.size() > least_cells_ && is_blank(cells.back())) cells.pop_back();
  if (cells.size() >= least_cells_ && cells.size() <= most_cells_) {
    if (cells.size() > columns_.size()) ++rows_with_lost_cells_;
    cells.resize(columns_.size());
    return "";
  }
  if (cells.size() > kMaxColumns) return fmt::format("the row has more than {} fields", kMaxColumns);
  if (cells.size() < least_cells_)
    return fmt::format("expected {} fields but found {}", least_cells_, cells.size());
  return fmt::format("expected {} fields but found {}; a field with the delimiter needs quotes", most_cells_,
                     cells.size());
}

std::optional<double> TableReader::number(const Row& row, std::size_t column) const {
  return parse_number(row.cells[column], decimal_marks_[column]);
}

void TableReader::reject(const Row& row, std::string_view reason) {
  if (options_.bad_rows != BadRows::skip) {
    refuse(
        "{}:{}: {}{}", name_, row.line, reason,
        options_.bad_rows == BadRows::refuse ? ". " + options_.option_to_skip + " leaves such rows out" : "");
  }
  if (skipped_rows_++ == 0) first_skipped_ = fmt::format("line {}: {}", row.line, reason);
}

std::vector<std::string> TableReader::warnings() const {
  std::vector<std::string> warnings;
  const auto add = [&](const std::string& text) { warnings.push_back(name_ + ": " + text); };
  // They would shift answers that are joined to the input by their places.
  if (inner_empty_rows_ > 0 && options_.answers_rows)
    add(fmt::format("empty rows get no answer, and there are {} before the last row", inner_empty_rows_));
  if (!title_.empty() && !title_.starts_with("sep=")) {
    add(fmt::format("the header is on line {}; what is above it was left out, from \"{:.60}\" on",
                    layout_.lines_above + 1, title_));
  }
  if (options_.header && options_.goes_by_number && !json_ && !layout_.header_named &&
      !std::ranges::all_of(columns_, reads_like_name))
    add(fmt::format(
        "its first row, from \"{:.60}\" on, was taken as the header. If it is data, use `header = false`",
        columns_.front()));
  if (layout_.quotes_are_doubtful) {
    add("each line was taken as a row, and its quotes as text. If a quoted field spans lines, save the table "
        "as "
        "CSV");
  }
  if (repeated_headers_ > 0) add(fmt::format("repeats of the header left out: {}", repeated_headers_));
  if (skipped_rows_ > 0)
    add(fmt::format("bad rows skipped: {} (the first on {})", skipped_rows_, first_skipped_));
  for (const std::size_t column : columns_never_met_)
    add(fmt::format("no row has the member \"{}\"", columns_[column]));
  return warnings;
}

std::vector<std::string> TableReader::warnings_of_lost_columns() const {
  if (json_ && !json_->left_out().empty()) {
    return {
        fmt::format("{}: members that its first rows lack were left out: \"{:.60}\". Name all that you want "
                    "in `kept_columns`",
                    name_, fmt::join(json_->left_out(), "\", \""))};
  }
  if (rows_with_lost_cells_ == 0) return {};
  return {fmt::format("{}: cells in columns without a name were left out of {} rows. Name those columns",
                      name_, rows_with_lost_cells_)};
}

}  // namespace levin::formats
