#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace levin::formats {

using Cells = std::vector<std::string>;

/// The delimiter of a table with one column: no line holds it.
inline constexpr char kNoDelimiter = '\n';

/// Past so many cells, the rest of a line stays in one more.
inline constexpr std::size_t kMaxColumns = 20'000;

bool all_blank(const Cells& cells);

/// Whether a cell is short, and neither a sentence nor a number.
bool reads_like_name(std::string_view cell);

/// In lower case, however the name joins them: by spaces, by marks or in camel case.
Cells words_of_name(std::string_view name);

/// Cuts a line at every delimiter. Quotes are text.
Cells split_plainly(std::string_view line, char delimiter);

/// Cuts the lines of one record into cells, by the quoting of RFC 4180. A quote inside an unquoted cell is
/// text, and spaces may stand around a quoted one.
class RecordParser {
 public:
  enum class State : std::uint8_t { complete, in_quotes, malformed };

  explicit RecordParser(char delimiter) : delimiter_(delimiter) {}

  /// The record needs another line for as long as this gives `in_quotes`.
  State add_line(std::string_view line);

  Cells& cells() { return cells_; }

 private:
  bool take_quoted(std::string_view& rest);

  char delimiter_;
  bool in_quotes_ = false;
  Cells cells_;
};

/// How a delimited file is laid out.
struct TableLayout {
  char delimiter = ',';
  bool quotes = true;             ///< Whether a quote at the start of a cell is more than text.
  std::int64_t lines_above = 0;   ///< Those before the header: a title, notes and empty lines.
  bool header_named = false;      ///< The header was known by its names, not just by its shape.
  std::vector<Cells> first_rows;  ///< From the header on.

  /// Between tabs, the first lines may make a table only with quoting, or a different one with it and
  /// without.
  bool quotes_are_sure = false;
  bool quotes_are_doubtful = false;
};

/// The names that tell a header from a title.
struct HeaderHints {
  std::vector<std::string> wanted;    ///< A row with all of these is the header,
  std::vector<std::string> familiar;  ///< and failing that, one with two of these.
};

/// Works out the layout from the whole lines at the start of a file, which may be `all` of it. `preferred`
/// wins a tie of delimiters.
TableLayout find_layout(const std::vector<std::string_view>& lines, char preferred, const HeaderHints& hints,
                        bool all);

/// Cells that hold something, and the number of lines above them.
struct Record {
  std::int64_t line;
  Cells cells;
};

/// The same for the first records of a sheet, which have one width. There is at least one.
TableLayout find_layout(std::vector<Record> records, const HeaderHints& hints);

/// Whether one of the first records has at least `count` of the names.
bool has_names(const std::vector<Record>& records, const std::vector<std::string>& names, std::size_t count);

/// Whether lines that may as well be a list of texts have the shape of a table: rows of one width, below a
/// line that has a familiar name or is unlike them. If they are not `all` the file's lines, that name is
/// enough.
bool has_header_and_rows(const TableLayout& layout, const HeaderHints& hints, bool all);

}  // namespace levin::formats
