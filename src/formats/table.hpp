#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/json_lines.hpp"
#include "formats/table_start.hpp"

namespace levin::formats {

enum class TableForm : std::uint8_t {
  automatic,          ///< JSON Lines, or cells between commas, semicolons, tabs or bars.
  automatic_or_text,  ///< The same, but a `.txt` file or a stream without a header is one text a line.
  text_or_automatic,  ///< One text a line, unless the file's name or its header shows a table.
  plain_tabs,         ///< Tabs, with no title and no quoting, as GLUE has it.
};

enum class BadRows : std::uint8_t {
  refuse,      ///< With the advice that they can be skipped.
  skip,        ///< And count them, unless they are most of the file.
  never_skip,  ///< Refuse, for a use that needs every row.
};

struct TableOptions {
  TableForm form = TableForm::automatic;
  bool header = true;  ///< Without one, the columns are named by their numbers, from 1.
  HeaderHints hints;
  std::string encoding = "auto";  ///< As `LineOptions` takes it.
  BadRows bad_rows = BadRows::refuse;
  std::string option_to_skip = "`skip_bad_rows`";

  /// Each row gets an answer. So the first does not wait for later ones, and empty ones are warned of.
  bool answers_rows = false;

  /// No name shows that the header is one, so a first row that reads like data is warned of.
  bool goes_by_number = false;

  /// Cells may be JSON lists, so a single line of those is a row and not a whole table by columns.
  bool holds_lists = false;

  /// If above 0, the sample and the columns of JSON Lines come from a pass over the whole file, unless it is
  /// a pipe or has more rows than this.
  std::int64_t most_rows_to_sample = 0;

  std::string name;  ///< What messages call the file, if not by its path.
};

struct Row {
  std::int64_t line = 0;  ///< Where it starts.
  Cells cells;            ///< One for each column.
  Cells json;             ///< In JSON Lines, each cell as it is spelled there.
};

/// Streams the rows of a table, however a person or a spreadsheet saved it. Rows that hold nothing are passed
/// over. Any other row is returned, or refused with its file and line, or told of in `warnings`.
class TableReader {
 public:
  explicit TableReader(const std::filesystem::path& path, TableOptions options = {});

  const std::string& name() const { return name_; }
  const Cells& columns() const { return columns_; }

  /// By its name, in any letter case and spacing, or by its number. Throws if two columns have the name.
  std::optional<std::size_t> find_column(std::string_view name) const;

  /// The same, but a missing column is an `InputError` that lists those there are.
  std::size_t column(std::string_view name) const;

  /// The same, but in JSON Lines it may be a member that only later lines have.
  std::size_t column_anywhere(const std::string& name);

  /// Whether later lines may have members that are not among the columns.
  bool may_have_later_columns() const { return json_ && !sample_is_all_; }

  /// Rows from which to guess what the columns hold: the first ones, or with `most_rows_to_sample` any.
  const std::vector<Cells>& sample() const { return layout_.first_rows; }

  std::optional<Row> next();

  /// Whether a row or the end has arrived, so that `next` will not wait.
  bool ready();

  /// A cell as a number, with the decimal mark that its column uses.
  std::optional<double> number(const Row& row, std::size_t column) const;

  /// Throws `InputError` for the row, or counts it if bad rows are skipped.
  void reject(const Row& row, std::string_view reason);

  /// Rejects the row, and gives false, if one of these cells is a JSON list or object.
  bool expect_texts(const Row& row, std::span<const std::size_t> columns);

  /// A cell as a JSON value: a string, or in JSON Lines what it was there, digit for digit.
  std::string as_json(const Row& row, std::size_t column) const;

  bool is_json() const { return json_.has_value(); }
  bool is_list_of_texts() const { return text_lines_; }

  /// By a pass of its own over the file. False for a pipe, which can be read only once.
  bool has_more_rows_than(std::int64_t count) const;

  std::optional<double> share_read() const { return lines_.share_read(); }
  std::int64_t stored_bytes_read() const { return lines_.stored_bytes_read(); }
  std::int64_t skipped_rows() const { return skipped_rows_; }

  /// A sentence for each kind of row that was left out so far.
  std::vector<std::string> warnings() const;

  /// The same for cells, which matter to a use that passes all columns on: the first rows showed no such
  /// column.
  std::vector<std::string> warnings_of_lost_columns() const;

 private:
  struct Line {
    std::string text;
    std::int64_t number;
    bool damaged;
  };

  FirstLines read_start();
  void start_list_of_texts();
  void start_json(const FirstLines& start);
  void start_delimited(FirstLines start, const std::filesystem::path& path);
  void read_header();
  void number_columns();
  void find_decimal_marks();
  void sample_whole_file();

  const Line* line_ahead(std::size_t distance);
  bool is_whole_row(const Line& line) const;
  bool stands_alone();
  std::string read_json(Row& row);
  std::string read_delimited(Row& row);
  std::string fit_to_columns(Row& row);
  std::string take_lines(std::size_t count, std::string problem);

  std::filesystem::path path_;
  std::string name_;
  TableOptions options_;
  LineReader lines_;
  std::deque<Line> ahead_;
  /// A quote that is open at the end of an earlier line is known not to close, and is not followed again.
  std::int64_t quotes_fail_before_ = 0;

  std::optional<JsonColumns> json_;
  bool takes_new_members_ = false;
  bool sample_is_all_ = false;  // Whether every line has had its say in the columns.
  bool text_lines_ = false;
  TableLayout layout_;
  Cells columns_;
  Cells folded_columns_;
  std::string decimal_marks_;
  // A header may end in cells that have no name. Rows may have those or not.
  std::size_t least_cells_ = 0;
  std::size_t most_cells_ = 0;
  bool rows_end_blank_ = false;

  std::string title_;
  std::int64_t repeated_headers_ = 0;
  std::int64_t inner_empty_rows_ = 0;
  std::int64_t rows_with_lost_cells_ = 0;
  std::set<std::size_t> columns_never_met_;
  std::int64_t rows_ = 0;  // Bad ones too.
  std::int64_t skipped_rows_ = 0;
  std::string first_skipped_;
};

}  // namespace levin::formats
