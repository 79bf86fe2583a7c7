#pragma once

#include <cstdint>
#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/line_reader.hpp"
#include "formats/table_layout.hpp"

namespace levin::formats {

enum class TableForm : std::uint8_t {
  automatic,          ///< JSON Lines, or cells between commas, semicolons, tabs or bars.
  automatic_or_text,  ///< The same, but a `.txt` file or a stream without a known header is one text a line.
  plain_tabs,         ///< Tabs, with no title and no quoting, as GLUE has it.
};

enum class BadRows : std::uint8_t {
  refuse,      ///< With the advice that they can be skipped.
  skip,        ///< And count them.
  never_skip,  ///< Refuse, for a use that needs every row.
};

struct TableOptions {
  TableForm form = TableForm::automatic;
  bool header = true;  ///< Without one, the columns are named by their numbers, from 1.
  HeaderHints hints;
  std::string encoding = "auto";  ///< As `LineOptions` takes it.
  BadRows bad_rows = BadRows::refuse;
};

struct Row {
  std::int64_t line = 0;  ///< Where it starts.
  Cells cells;            ///< One for each column.
};

/// Streams the rows of a table, however a person or a spreadsheet saved it. Rows that hold nothing are passed
/// over. Any other row is returned, or refused with its file and line, or told of in `notes`.
class TableReader {
 public:
  explicit TableReader(const std::filesystem::path& path, TableOptions options = {});

  const std::string& name() const { return name_; }
  const Cells& columns() const { return columns_; }

  /// By its name, in any letter case and spacing, or by its number. Throws if two columns have the name.
  std::optional<std::size_t> find_column(std::string_view name) const;

  /// The same, but a missing column is an `InputError` that lists those there are.
  std::size_t column(std::string_view name) const;

  /// Rows from the start of the file, from which to guess what its columns hold.
  const std::vector<Cells>& sample() const { return layout_.first_rows; }

  std::optional<Row> next();

  /// A cell as a number, with the decimal mark that its column uses.
  std::optional<double> number(const Row& row, std::size_t column) const;

  /// Throws `InputError` for the row, or counts it if bad rows are skipped.
  void reject(const Row& row, std::string_view reason);

  std::int64_t skipped_rows() const { return skipped_rows_; }

  /// A sentence for each kind of thing that was left out so far.
  std::vector<std::string> notes() const;

 private:
  struct Line {
    std::string text;
    std::int64_t number;
    bool damaged;
  };

  void start_json(const std::vector<std::string_view>& lines);
  void start_delimited(const std::vector<std::string_view>& lines, const std::filesystem::path& path);
  void read_header();
  void find_decimal_marks();

  const Line* line_ahead(std::size_t distance);
  bool is_whole_row(const Line& line) const;
  bool stands_alone();
  std::string read_json(Row& row);
  std::string read_delimited(Row& row);
  std::string fit_to_columns(Row& row) const;
  std::string take_lines(std::size_t count, std::string problem);

  std::string name_;
  TableOptions options_;
  LineReader lines_;
  std::deque<Line> ahead_;
  /// A quote that is open at the end of an earlier line is known not to close, and is not followed again.
  std::int64_t quotes_fail_before_ = 0;

  bool json_ = false;
  bool text_lines_ = false;
  TableLayout layout_;
  Cells columns_;
  Cells folded_columns_;
  std::string decimal_marks_;

  std::string title_;
  std::int64_t repeated_headers_ = 0;
  std::int64_t inner_empty_rows_ = 0;
  std::int64_t skipped_rows_ = 0;
  std::string first_skipped_;
};

}  // namespace levin::formats
