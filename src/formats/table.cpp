#include "formats/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/rows/open_rows.hpp"
#include "formats/table_sample.hpp"

namespace levin::formats {

TableReader::TableReader(const std::filesystem::path& path, TableOptions options)
    : options_(std::move(options)),
      path_(options_.most_rows_to_sample > 0 ? stored_.emplace(path).path() : path) {
  if (options_.name.empty()) options_.name = name_of_input(path);
  source_ = open_rows(path_, options_);
  traits_ = source_->traits();
  if (columns().size() > kMaxColumns) refuse("{} has more than {} columns", name(), kMaxColumns);
  std::ranges::transform(columns(), std::back_inserter(folded_columns_), folded);

  FirstRows first = source_->take_first_rows();
  const std::size_t most_rows = FirstRows::kMostCells / columns().size();
  const bool has_every_row = first.are_all && first.rows.size() <= most_rows;
  sample_is_all_ = first.are_all;
  sample_ = std::move(first.rows);
  sample_.resize(std::min(sample_.size(), most_rows));
  for (Cells& row : sample_) row.resize(columns().size());
  find_decimal_marks();
  if (options_.most_rows_to_sample > 0 && !has_every_row) sample_whole_file();
}

// One number that can only have a decimal comma settles its column. So does any comma between semicolons.
void TableReader::find_decimal_marks() {
  decimal_marks_.assign(columns().size(), '.');
  for (const Cells& cells : sample_) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool has_comma = cells[i].find(',') != std::string::npos;
      if (has_comma && parse_number(cells[i], traits_.decimal_mark)) decimal_marks_[i] = ',';
    }
  }
}

std::unique_ptr<TableReader> TableReader::read_again() const {
  if (is_pipe(path_)) return nullptr;
  TableOptions options = options_;
  options.most_rows_to_sample = 0;
  options.bad_rows = BadRows::skip;
  auto pass = std::make_unique<TableReader>(path_, std::move(options));
  for (std::size_t i = pass->columns().size(); i < columns().size(); ++i) pass->add_column(columns()[i]);
  return pass;
}

// False if the rows are too many, or the file has a fault, which `next` gives when its turn comes.
bool TableReader::add_all_rows(TableSample& sample) {
  constexpr std::int64_t kManyRows = 1'000'000;  // From here on it pays to count them first.
  try {
    for (std::int64_t rows = 0; std::optional<Row> row = source_->next(); ++rows) {
      if (rows == kManyRows && has_more_rows_than(options_.most_rows_to_sample)) return false;
      if (row->problem.empty()) sample.add(std::move(row->cells));
    }
  } catch (const InputError&) {
    return false;
  }
  return true;
}

void TableReader::sample_whole_file() {
  source_->take_new_columns();
  TableSample sample;
  const bool is_whole = add_all_rows(sample);
  const Cells found = columns();
  source_.reset();  // A sheet is held in memory, and once is enough.
  source_ = open_rows(path_, options_);
  source_->take_first_rows();
  if (!is_whole) return;
  sample_.clear();
  for (std::size_t i = columns().size(); i < found.size(); ++i) add_column(found[i]);
  sample_ = std::move(sample).rows(columns().size());
  sample_is_all_ = true;
}

void TableReader::add_column(const std::string& name) {
  source_->add_column(name);
  folded_columns_.push_back(folded(name));
  decimal_marks_ += '.';
  for (Cells& row : sample_) row.emplace_back();
}

std::optional<std::size_t> TableReader::find_column(std::string_view name) const {
  const std::string key = folded(name);
  if (std::ranges::count(folded_columns_, key) > 1) {
    refuse("{} has more than one column named \"{}\"; rename one, or give the column's number", this->name(),
           name);
  }
  if (const auto found = std::ranges::find(folded_columns_, key); found != folded_columns_.end()) {
    return found - folded_columns_.begin();
  }
  for (std::size_t i = 0; i < columns().size(); ++i) {
    if (key == std::to_string(i + 1)) return i;
  }
  return std::nullopt;
}

std::size_t TableReader::column(std::string_view name) const {
  if (const auto index = find_column(name)) return *index;
  refuse("{} has no column \"{}\"; its columns are \"{:.60}\"", this->name(), name,
         fmt::join(columns(), "\", \""));
}

std::size_t TableReader::column_anywhere(const std::string& name) {
  if (!may_have_later_columns() || find_column(name)) return column(name);
  add_column(name);
  columns_never_met_.insert(columns().size() - 1);
  return columns().size() - 1;
}

bool TableReader::has_more_rows_than(std::int64_t count) const {
  if (is_pipe(path_)) return false;
  if (const std::optional<bool> known = source_->has_more_rows_than(count)) return *known;
  const std::unique_ptr<RowSource> pass = open_rows(path_, options_);
  for (std::int64_t rows = 0; rows <= count;) {
    const std::optional<Row> row = pass->next();
    if (!row) return false;
    if (row->problem.empty()) ++rows;
  }
  return true;
}

std::optional<Row> TableReader::next() {
  while (std::optional<Row> row = source_->next()) {
    ++rows_;
    if (!row->problem.empty()) {
      reject(*row, row->problem);
      continue;
    }
    std::erase_if(columns_never_met_, [&](std::size_t column) { return !row->json[column].empty(); });
    return row;
  }
  if (2 * skipped_rows_ > rows_) {
    refuse("{}: {} of its {} rows are bad, which is too many to skip. The first is on {}", name(),
           skipped_rows_, rows_, first_skipped_);
  }
  return std::nullopt;
}

bool TableReader::expect_texts(const Row& row, std::span<const std::size_t> columns) {
  for (const std::size_t column : columns) {
    if (row.json.empty() || !is_nested(row.json[column])) continue;
    reject(row, fmt::format("\"{}\" holds a JSON {}, not a text", this->columns()[column],
                            row.json[column].starts_with('[') ? "list" : "object"));
    return false;
  }
  return true;
}

std::optional<double> TableReader::number(const Row& row, std::size_t column) const {
  return parse_number(row.cells[column], row.is_typed(column) ? '.' : decimal_marks_[column]);
}

void TableReader::reject(const Row& row, std::string_view reason) {
  const std::string fault =
      row.remark.empty() ? std::string(reason) : fmt::format("{} ({})", reason, row.remark);
  if (options_.bad_rows != BadRows::skip) {
    refuse(
        "{}: {}{}", place(row.line), fault,
        options_.bad_rows == BadRows::refuse ? ". " + options_.option_to_skip + " leaves such rows out" : "");
  }
  if (skipped_rows_++ == 0) first_skipped_ = fmt::format("{}: {}", source_->short_place(row.line), fault);
}

std::vector<std::string> TableReader::warnings() const {
  std::vector<std::string> warnings = source_->warnings();
  const auto add = [&](const std::string& text) { warnings.push_back(name() + ": " + text); };
  if (skipped_rows_ > 0)
    add(fmt::format("bad rows skipped: {} (the first on {})", skipped_rows_, first_skipped_));
  for (const std::size_t column : columns_never_met_)
    add(fmt::format("no row has the member \"{}\"", columns()[column]));
  return warnings;
}

}  // namespace levin::formats
