// How a `TableReader` finds its form and its columns. table.cpp reads the rows.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <span>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/table.hpp"
#include "formats/table_sample.hpp"
#include "formats/utf8.hpp"

namespace levin::formats {
namespace {

// Short rows are padded to the table's width, so a wide table gets a shorter sample.
constexpr std::size_t kMostSampleCells = std::size_t{1} << 19;

// R's write.table starts each row with its name, and gives that column no cell in the header.
bool lacks_a_name(std::span<const Cells> rows, std::size_t header_cells) {
  const auto is_named = [&](const Cells& row) {
    return row.size() == header_cells + 1 && !is_blank(row.back());
  };
  return rows.size() > 1 && std::ranges::all_of(rows, is_named);
}

// A list of words may well start with "title" or "class", so a single name makes no header but for "text".
bool shows_table(const FirstLines& start, const std::filesystem::path& path, const TableOptions& options) {
  if (has_table_extension(path)) return true;
  if (std::ranges::all_of(start.lines, is_blank)) return false;
  if (opens_json_object(start.lines.front())) return true;
  const TableLayout layout = find_layout(start.lines, ',', options.hints, start.are_all);
  return options.header && has_header_and_rows(layout, options.hints, start.are_all) &&
         (layout.first_rows.front().size() > 1 || folded(start.lines.front()) == "text");
}

}  // namespace

TableReader::TableReader(const std::filesystem::path& path, TableOptions options)
    : path_(path),
      name_(!options.name.empty() ? options.name
            : path == "-"         ? "standard input"
                                  : path.string()),
      options_(std::move(options)),
      lines_(path, {.encoding = options_.encoding, .keep_damaged = true}) {
  const FirstLines start = read_start();
  sample_is_all_ = start.are_all;
  if (options_.form == TableForm::text_or_automatic && !shows_table(start, path, options_)) {
    start_list_of_texts();
  } else if (is_json_lines(start, path, name_)) {
    start_json(start);
  } else {
    start_delimited(start, path);
  }
  if (columns_.size() > kMaxColumns) refuse("{} has more than {} columns", name_, kMaxColumns);
  std::ranges::transform(columns_, std::back_inserter(folded_columns_), folded);
  const std::size_t most_rows = kMostSampleCells / columns_.size();
  const bool has_every_row = sample_is_all_ && sample().size() <= most_rows;
  layout_.first_rows.resize(std::min(sample().size(), most_rows));
  const auto ends_blank = [&](const Cells& row) {
    return !row.empty() && row.size() == most_cells_ && is_blank(row.back());
  };
  rows_end_blank_ = 2 * std::ranges::count_if(sample(), ends_blank) > std::ssize(sample());
  find_decimal_marks();
  if (options_.most_rows_to_sample > 0 && !has_every_row && path != "-" && share_read()) sample_whole_file();
}

void TableReader::sample_whole_file() {
  constexpr std::int64_t kManyRows = 1'000'000;  // From here on it pays to count them first.
  TableOptions options = options_;
  options.most_rows_to_sample = 0;
  options.bad_rows = BadRows::skip;
  TableReader pass(path_, std::move(options));
  pass.takes_new_members_ = true;
  TableSample sample;
  try {
    for (std::int64_t rows = 0; std::optional<Row> row = pass.next(); ++rows) {
      if (rows == kManyRows && has_more_rows_than(options_.most_rows_to_sample)) return;
      sample.add(std::move(row->cells));
    }
  } catch (const InputError&) {
    return;  // `next` gives the first fault, when its turn comes.
  }
  if (json_) {
    json_ = std::move(pass.json_);
    for (const std::string& name : std::span(json_->names()).subspan(columns_.size())) {
      folded_columns_.push_back(folded(name));
      decimal_marks_ += '.';
    }
    columns_ = json_->names();
  }
  layout_.first_rows = std::move(sample).rows(columns_.size());
  sample_is_all_ = true;
}

FirstLines TableReader::read_start() {
  FirstLines start = first_lines(lines_, options_.answers_rows ? 1 : SIZE_MAX);
  if (options_.form == TableForm::text_or_automatic && !has_table_extension(path_)) return start;
  for (std::size_t awaited = 2; std::ranges::all_of(start.lines, is_blank); ++awaited) {
    if (start.are_all || awaited > kSampleLines) refuse("{} is empty", name_);
    start = first_lines(lines_, awaited);
  }
  return start;
}

void TableReader::start_list_of_texts() {
  text_lines_ = true;
  layout_ = {.delimiter = kNoDelimiter, .quotes = false};
  columns_ = {"text"};
  least_cells_ = most_cells_ = 1;
}

// A line that is bad is refused when its turn comes.
void TableReader::start_json(const FirstLines& start) {
  JsonColumns& json = json_.emplace();
  std::string first_problem;
  Cells values;
  for (std::size_t i = 0; i < start.lines.size() && json.names().size() <= kMaxColumns; ++i) {
    if (is_blank(start.lines[i])) continue;
    try {
      values = json.values_of(with_valid_utf8(start.lines[i]), JsonColumns::NewMembers::add);
      if (layout_.first_rows.size() * values.size() > kMostSampleCells) continue;
      std::ranges::transform(values, std::back_inserter(layout_.first_rows.emplace_back()), cell_of);
    } catch (const InputError& error) {
      if (first_problem.empty()) first_problem = fmt::format("{}: {}", i + 1, error.what());
    }
  }
  columns_ = json.names();
  if (columns_.empty() && first_problem.empty()) refuse("{} has only empty objects", name_);
  if (columns_.empty()) refuse("{}:{}. JSON Lines has one whole object on each line", name_, first_problem);
  if (!options_.holds_lists && start.are_all && layout_.first_rows.size() == 1 &&
      std::ranges::all_of(values, is_nested))
    refuse("{} is one JSON value, which holds the columns \"{:.60}\"; {}", name_,
           fmt::join(columns_, "\", \""), kAdviceForJson);
}

void TableReader::start_delimited(FirstLines start, const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  const auto find = [&] {
    return find_layout(start.lines, extension == ".tsv" ? '\t' : ',',
                       options_.header ? options_.hints : HeaderHints{}, start.are_all);
  };
  if (options_.form == TableForm::plain_tabs) {
    layout_ = {.delimiter = '\t', .quotes = false, .first_rows = {split_plainly(start.lines[0], '\t')}};
  } else {
    layout_ = find();
  }
  // Further down in a list of texts, a line that reads like a column's name is just another text.
  const bool is_table = layout_.delimiter == '\t' || (layout_.header_named && layout_.lines_above == 0) ||
                        (options_.header && has_header_and_rows(layout_, options_.hints, start.are_all));
  if (options_.form == TableForm::automatic_or_text && !is_table &&
      (extension == ".txt" || extension.empty())) {
    start_list_of_texts();
    return;
  }
  if (start.lines.front().starts_with("__label__"))
    refuse("{} is in fastText's form; save it as CSV, with the text and the label in two columns", name_);
  // No answer is due before the first row, which also shows what the columns hold.
  if (options_.form != TableForm::plain_tabs && options_.header && layout_.first_rows.size() == 1) {
    start = first_lines(lines_, start.lines.size() + 1);
    layout_ = find();
  }
  if (layout_.first_rows.empty()) refuse("{} is empty", name_);
  options_.header ? read_header() : number_columns();
}

// The first row is as likely as any other to be the odd one.
void TableReader::number_columns() {
  std::map<std::size_t, std::size_t> rows_by_width;
  std::size_t width = layout_.first_rows.front().size();
  for (const Cells& row : layout_.first_rows) ++rows_by_width[row.size()];
  for (const auto& [other, rows] : rows_by_width) {
    if (rows > rows_by_width[width]) width = other;
  }
  while (columns_.size() < width) columns_.push_back(std::to_string(columns_.size() + 1));
  least_cells_ = most_cells_ = width;
}

void TableReader::read_header() {
  for (std::int64_t i = 0; i < layout_.lines_above; ++i) {
    const std::string_view line = trimmed(lines_.next().value_or(""));
    if (title_.empty() && !all_blank(split_plainly(line, layout_.delimiter))) title_ = line;
  }
  Row header;
  if (line_ahead(0) == nullptr) refuse("{} is empty", name_);
  if (const std::string problem = read_delimited(header); !problem.empty()) {
    refuse("{}:{}: {}", name_, header.line, problem);
  }
  std::vector<Cells>& rows = layout_.first_rows;
  rows.erase(rows.begin());
  if (lacks_a_name(rows, header.cells.size())) {
    refuse(
        "{}:{}: the header has one field fewer than the rows. Add the missing name; for R's row names it "
        "goes in front, "
        "or write the file with row.names = FALSE",
        name_, header.line);
  }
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
}

// One number that can only have a decimal comma settles its column. So does any comma between semicolons.
void TableReader::find_decimal_marks() {
  decimal_marks_.assign(columns_.size(), '.');
  for (Cells& cells : layout_.first_rows) {
    cells.resize(columns_.size());
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool has_comma = cells[i].find(',') != std::string::npos;
      if (has_comma && parse_number(cells[i], layout_.delimiter == ';' ? ',' : '.')) decimal_marks_[i] = ',';
    }
  }
}

}  // namespace levin::formats
