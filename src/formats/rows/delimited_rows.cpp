#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <span>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/cells.hpp"
#include "formats/rows/forms.hpp"
#include "formats/rows/grid_rows.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 20;

// R's write.table starts each row with its name, and gives that column no cell in the header.
bool lacks_a_name(std::span<const Cells> rows, std::size_t header_cells) {
  const auto is_named = [&](const Cells& row) {
    return row.size() == header_cells + 1 && !is_blank(row.back());
  };
  return rows.size() > 1 && std::ranges::all_of(rows, is_named);
}

class DelimitedRows final : public GridRows {
 public:
  /// Without a layout, each line is a text.
  DelimitedRows(TextFile file, std::optional<TableLayout> layout, bool has_all_rows,
                const TableOptions& options)
      : GridRows(options.name, "line", options), file_(std::move(file)), is_list_of_texts_(!layout) {
    first_rows().are_all = has_all_rows;
    if (!layout) {
      set_one_column("text");
      return;
    }
    delimiter_ = layout->delimiter;
    quotes_ = layout->quotes;
    quotes_are_sure_ = layout->quotes_are_sure;
    quotes_are_doubtful_ = layout->quotes_are_doubtful;
    options.header ? read_header(*std::move(layout)) : number_columns(*std::move(layout));
    const auto ends_blank = [&](const Cells& row) {
      return !row.empty() && row.size() == most_cells() && is_blank(row.back());
    };
    rows_end_blank_ =
        2 * std::ranges::count_if(first_rows().rows, ends_blank) > std::ssize(first_rows().rows);
  }

  Traits traits() const override {
    return {.has_header_row = true,
            .is_list_of_texts = is_list_of_texts_,
            .decimal_mark = delimiter_ == ';' ? ',' : '.'};
  }

  bool ready() override {
    for (std::size_t distance = 0; distance < kSampleLines; ++distance) {
      if (distance == ahead_.size() && !file_.lines->ready()) return false;
      const Line* line = line_ahead(distance);
      if (line == nullptr || is_list_of_texts_ || !is_blank(line->text)) break;
    }
    return true;
  }

  std::optional<bool> has_more_rows_than(std::int64_t count) const override {
    return file_.has_more_rows_than(count + (options().header && !is_list_of_texts_ ? 1 : 0), quotes_);
  }

  std::optional<double> share_read() const override { return file_.lines->share_read(); }
  std::int64_t stored_bytes_read() const override { return file_.lines->stored_bytes_read(); }

  std::vector<std::string> warnings() const override {
    std::vector<std::string> warnings = GridRows::warnings();
    if (quotes_are_doubtful_) {
      warnings.push_back(name() +
                         ": each line was taken as a row, and its quotes as text. If a quoted field spans "
                         "lines, save the table as CSV");
    }
    return warnings;
  }

 private:
  struct Line {
    std::string text;
    std::int64_t number;
    bool damaged;
  };

  void read_header(TableLayout layout) {
    std::string title;
    for (std::int64_t i = 0; i < layout.lines_above; ++i) {
      const std::string_view line = trimmed(file_.lines->next().value_or(""));
      if (title.empty() && !all_blank(split_plainly(line, delimiter_))) title = line;
    }
    if (line_ahead(0) == nullptr) refuse("{} is empty", name());
    const std::size_t first_return = ahead_.front().text.find('\r');
    const bool has_bare_return = first_return < ahead_.front().text.find('"');
    const Row header = read_record();
    // All rows up to the first LF would be taken for names of columns.
    const auto joins_rows = [](const std::string& name) {
      return trimmed(name).find('\r') != std::string_view::npos;
    };
    if (header.problem.empty() ? has_bare_return && std::ranges::any_of(header.cells, joins_rows)
                               : first_return != std::string::npos)
      refuse("{}: some lines end in CR and others in LF; save the file with one kind of line end",
             place(header.line));
    if (!header.problem.empty()) refuse("{}: {}", place(header.line), header.problem);
    if (lacks_a_name(std::span(layout.first_rows).subspan(1), header.cells.size())) {
      refuse(
          "{}: the header has one field fewer than the rows. Add the missing name; for R's row names it goes "
          "in front, or write the file with row.names = FALSE",
          place(header.line));
    }
    name_columns(header, std::move(layout), std::move(title));
  }

  std::optional<Row> next_record() override {
    const Line* line = line_ahead(0);
    if (line == nullptr) return std::nullopt;
    if (!is_list_of_texts_ && is_blank(line->text)) {
      ahead_.pop_front();
      return Row();
    }
    has_backslash_quote_ = line->text.find("\\\"") != std::string::npos;
    Row row = read_record();
    remark_on_problem(row);
    return row;
  }

  void fit_to_columns(Row& row) override {
    Cells& cells = row.cells;
    // A stray delimiter at the end is harmless. One further left pushes a value into the column that is
    // blank.
    const bool is_shifted =
        rows_end_blank_ && cells.size() > most_cells() && !is_blank(cells[most_cells() - 1]);
    while (!is_shifted && cells.size() > least_cells() && is_blank(cells.back())) cells.pop_back();
    if (cells.size() >= least_cells() && cells.size() <= most_cells()) return resize(row);
    if (cells.size() > kMaxColumns) {
      row.problem = fmt::format("the row has more than {} fields", kMaxColumns);
    } else if (cells.size() < least_cells()) {
      row.problem = fmt::format("expected {} fields but found {}", least_cells(), cells.size());
    } else {
      row.problem = fmt::format("expected {} fields but found {}; a field with the delimiter needs quotes",
                                most_cells(), cells.size());
    }
    remark_on_problem(row);
  }

  void remark_on_problem(Row& row) const {
    if (has_backslash_quote_ && !row.problem.empty())
      row.remark = "a quote after a backslash, as Spark writes it, is not understood";
  }

  const Line* line_ahead(std::size_t distance) {
    while (ahead_.size() <= distance) {
      const auto text = file_.lines->next();
      if (!text) return nullptr;
      ahead_.push_back({std::string(*text), file_.lines->line_number(), file_.lines->damaged()});
    }
    return &ahead_[distance];
  }

  /// Drops the lines of a record. Bad bytes in them are its problem before any other.
  Row take_lines(std::size_t count, Cells cells, std::string problem = {}) {
    Row row{.line = ahead_.front().number, .cells = std::move(cells), .problem = std::move(problem)};
    for (; count > 0; --count, ahead_.pop_front()) {
      if (ahead_.front().damaged) row.problem = problem_of_damage(*file_.lines);
    }
    return row;
  }

  bool is_whole_row(const Line& line) const {
    const auto cells = static_cast<std::size_t>(std::ranges::count(line.text, '\t') + 1);
    return delimiter_ == '\t' && !quotes_are_sure_ && cells >= least_cells() && cells <= most_cells();
  }

  /// Whether, between tabs, this line and the next are both whole rows: then an open quote is just text.
  bool stands_alone() {
    if (!is_whole_row(ahead_[0])) return false;
    std::size_t distance = 1;
    while (line_ahead(distance) != nullptr && distance < kSampleLines && ahead_[distance].text.empty())
      ++distance;
    return distance == ahead_.size() || is_whole_row(ahead_[distance]);
  }

  Row read_record() {
    using State = RecordParser::State;
    if (quotes_) {
      RecordParser parser(delimiter_);
      State state = parser.add_line(ahead_[0].text);
      std::size_t count = 1;
      if (state == State::in_quotes && (ahead_[0].number < quotes_fail_before_ || stands_alone()))
        state = State::malformed;
      for (std::size_t bytes = 0;
           state == State::in_quotes && bytes < kMaxRecordBytes && line_ahead(count) != nullptr;) {
        bytes += ahead_[count].text.size() + sizeof(Line);
        state = parser.add_line(ahead_[count++].text);
      }
      if (state == State::complete) return take_lines(count, std::move(parser.cells()));
      quotes_fail_before_ = std::max(quotes_fail_before_, ahead_[count - 1].number);
      if (!is_whole_row(ahead_[0])) {
        const bool gave_up = state == State::in_quotes && line_ahead(count) != nullptr;
        return take_lines(
            1, {},
            fmt::format("a field opens with a quote but does not end with one{}; quote the whole "
                        "field, and double each quote inside it",
                        gave_up ? " within the limit of " + format_bytes(kMaxRecordBytes) : ""));
      }
    }
    return take_lines(1, split_plainly(ahead_[0].text, delimiter_));
  }

  TextFile file_;
  bool is_list_of_texts_;
  char delimiter_ = kNoDelimiter;
  bool quotes_ = false;
  bool quotes_are_sure_ = false;
  bool quotes_are_doubtful_ = false;
  bool rows_end_blank_ = false;

  std::deque<Line> ahead_;
  // A quote that is open at the end of an earlier line is known not to close, and is not followed again.
  std::int64_t quotes_fail_before_ = 0;
  bool has_backslash_quote_ = false;  // In the first line of the last record.
};

}  // namespace

std::unique_ptr<RowSource> list_of_texts(TextFile file, const TableOptions& options) {
  return std::make_unique<DelimitedRows>(std::move(file), std::nullopt, false, options);
}

std::unique_ptr<RowSource> delimited_rows(TextFile file, FirstLines start, const TableOptions& options) {
  const std::string extension = extension_of(file.path);
  const auto find = [&]() -> TableLayout {
    if (options.form == TableForm::plain_tabs)
      return {.delimiter = '\t', .quotes = false, .first_rows = {split_plainly(start.lines[0], '\t')}};
    return find_layout(start.lines, extension == ".tsv" ? '\t' : ',',
                       options.header ? options.hints : HeaderHints{}, start.are_all);
  };
  TableLayout layout = find();
  // Further down in a list of texts, a line that reads like a column's name is just another text.
  const bool is_table = layout.delimiter == '\t' || (layout.header_named && layout.lines_above == 0) ||
                        (options.header && has_header_and_rows(layout, options.hints, start.are_all));
  if (options.form == TableForm::automatic_or_text && !is_table && (extension == ".txt" || extension.empty()))
    return list_of_texts(std::move(file), options);
  // No answer is due before the first row, which also shows what the columns hold.
  if (options.form != TableForm::plain_tabs && options.header && layout.first_rows.size() == 1) {
    start = first_lines(*file.lines, start.lines.size() + 1);
    layout = find();
  }
  if (layout.first_rows.empty()) refuse("{} is empty", options.name);
  return std::make_unique<DelimitedRows>(std::move(file), std::move(layout), start.are_all, options);
}

}  // namespace levin::formats
