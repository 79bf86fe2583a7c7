#include "formats/table_layout.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <utility>

#include "formats/cells.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::size_t kMaxTitleRows = 30;
constexpr std::size_t kLongestName = 4096;

std::size_t filled(const Cells& cells) { return cells.size() - std::ranges::count_if(cells, is_blank); }

/// The records that hold something. Where the quotes make no sense, a line is taken plainly.
std::vector<Record> records_of(std::span<const std::string_view> lines, char delimiter) {
  std::vector<Record> records;
  for (std::size_t first = 0, next = 0; first < lines.size(); first = next) {
    RecordParser parser(delimiter);
    auto state = RecordParser::State::in_quotes;
    while (state == RecordParser::State::in_quotes && next < lines.size())
      state = parser.add_line(lines[next++]);
    if (state != RecordParser::State::complete) {
      parser.cells() = split_plainly(lines[first], delimiter);
      next = first + 1;
    }
    if (filled(parser.cells()) > 0)
      records.push_back({static_cast<std::int64_t>(first), std::move(parser.cells())});
  }
  return records;
}

/// The most frequent value of `measure`, the larger of a tie, and how many records have it.
template <class Measure>
std::pair<std::size_t, std::size_t> most_usual(const std::vector<Record>& records, Measure measure) {
  std::map<std::size_t, std::size_t, std::greater<>> counts{{1, 0}};
  for (const Record& record : records) ++counts[measure(record.cells)];
  return *std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
}

std::optional<std::size_t> row_naming(const std::vector<Record>& records,
                                      const std::vector<std::string>& names, std::size_t at_least) {
  if (names.empty()) return std::nullopt;
  for (std::size_t row = 0; row < std::min(records.size(), kMaxTitleRows); ++row) {
    Cells cells;
    for (const std::string& cell : records[row].cells) {
      if (cell.size() <= kLongestName) cells.push_back(folded(cell));
    }
    const auto present = [&](const std::string& name) {
      return std::ranges::find(cells, folded(name)) != cells.end();
    };
    if (std::cmp_greater_equal(std::ranges::count_if(names, present), at_least)) return row;
  }
  return std::nullopt;
}

// A title is narrower than the table, or is padded to its width with empty cells.
std::size_t row_shaped_like_header(const std::vector<Record>& records, std::size_t width) {
  const std::size_t usually_filled = most_usual(records, filled).first;
  for (std::size_t row = 0; row < std::min(records.size(), kMaxTitleRows); ++row) {
    const Cells& cells = records[row].cells;
    // pandas leaves its index without a name, where a title would start.
    const bool has_index = cells.size() == width && is_blank(cells.front()) && filled(cells) + 1 == width;
    if (has_index) return row;
    const bool wide = cells.size() >= std::min(width, usually_filled);
    if (wide && filled(cells) >= std::max(std::min<std::size_t>(usually_filled, 2), usually_filled - 1))
      return row;
  }
  return 0;
}

std::optional<std::size_t> named_header(const std::vector<Record>& records, const HeaderHints& hints) {
  const auto named = row_naming(records, hints.wanted, hints.wanted.size());
  return named ? named : row_naming(records, hints.familiar, 2);
}

TableLayout layout_from(std::vector<Record> records, std::size_t header, bool is_named) {
  TableLayout layout{.header_named = is_named};
  if (header >= records.size()) return layout;
  layout.lines_above = records[header].line;
  for (Record& record : std::span(records).subspan(header))
    layout.first_rows.push_back(std::move(record.cells));
  return layout;
}

/// What a file looks like when it is cut at one delimiter.
struct Reading {
  char delimiter;
  std::vector<Record> records;
  std::size_t header = 0;
  bool named = false;
  std::size_t regular_rows = 0;  ///< Those of the usual width, if that is more than one cell.
};

Reading read_with(std::span<const std::string_view> lines, char delimiter, const HeaderHints& hints) {
  Reading reading{delimiter, records_of(lines, delimiter)};
  const auto [width, rows] = most_usual(reading.records, [](const Cells& cells) { return cells.size(); });
  const auto named = named_header(reading.records, hints);
  reading.named = named.has_value();
  reading.header = named ? *named : row_shaped_like_header(reading.records, width);
  // A header of one cell means one column, whatever commas the rows hold.
  const bool one_column = named ? reading.records[*named].cells.size() == 1 : width == 1;
  if (one_column) return {kNoDelimiter, records_of(lines, kNoDelimiter), reading.header, reading.named};
  reading.regular_rows = rows;
  return reading;
}

// Whether the quoting of RFC 4180 makes whole rows of the lines. Unless they are `all`, the last row may be
// cut.
bool fits_with_quotes(std::span<const std::string_view> lines, std::size_t width, bool all) {
  for (std::size_t next = 0; next < lines.size();) {
    if (is_blank(lines[next++])) continue;
    RecordParser parser('\t');
    auto state = parser.add_line(lines[next - 1]);
    while (state == RecordParser::State::in_quotes && next < lines.size())
      state = parser.add_line(lines[next++]);
    if (state == RecordParser::State::in_quotes) return !all;
    if (state == RecordParser::State::malformed || parser.cells().size() != width) return false;
  }
  return true;
}

// Tab-separated files come with quoting and without. Without, each line is a row and some quote stands alone.
void find_quoting(std::span<const std::string_view> lines, bool all, TableLayout& layout) {
  const std::size_t width = layout.first_rows[0].size();
  bool lines_are_rows = true;
  bool has_lone_quote = false;
  bool has_open_quote = false;
  for (const std::string_view line : lines) {
    if (is_blank(line)) continue;
    const Cells cells = split_plainly(line, '\t');
    lines_are_rows = lines_are_rows && cells.size() == width;
    has_open_quote = has_open_quote || RecordParser('\t').add_line(line) == RecordParser::State::in_quotes;
    for (const std::string& cell : cells) {
      const bool quoted =
          cell.starts_with('"') && RecordParser('\t').add_line(cell) == RecordParser::State::complete;
      has_lone_quote = has_lone_quote || (cell.find('"') != kNone && !quoted);
    }
  }
  const bool fits = fits_with_quotes(lines, width, all);
  layout.quotes_are_sure = fits && (!lines_are_rows || lines.front().find('"') != kNone);
  layout.quotes = layout.quotes_are_sure || !lines_are_rows || !has_lone_quote;
  layout.quotes_are_doubtful = !layout.quotes && fits && has_open_quote;
}

bool starts_with_digit(std::string_view cell) {
  return !cell.empty() && cell.front() >= '0' && cell.front() <= '9';
}

// In a list of texts, the first line is like all the others. A header is not: it has words above ids or
// dates, or names above prose.
bool differs_from_rows(const Cells& header, std::span<const Cells> rows) {
  const auto most_rows = [&](std::size_t column, const auto& test) {
    const auto passes = [&](const Cells& row) { return column < row.size() && test(row[column]); };
    return 10 * std::ranges::count_if(rows, passes) > 7 * std::ssize(rows);
  };
  const bool is_named = filled(header) > 1 && std::ranges::all_of(header, reads_like_name);
  for (std::size_t column = 0; column < header.size(); ++column) {
    if (!starts_with_digit(header[column]) && most_rows(column, starts_with_digit)) return true;
    if (is_named && most_rows(column, std::not_fn(reads_like_name))) return true;
  }
  return false;
}

}  // namespace

bool all_blank(const Cells& cells) { return filled(cells) == 0; }

// Prose has a space after its commas, and a stop at its end.
bool reads_like_name(std::string_view cell) {
  constexpr std::size_t kUsualName = 40;
  return cell.size() <= kUsualName && !cell.starts_with(' ') && std::ranges::count(cell, ' ') < 3 &&
         cell.find_first_of(".!?", cell.size() - 1) == kNone && !parse_number(cell);
}

Cells words_of_name(std::string_view name) {
  std::string spaced;
  char before = ' ';
  for (const char c : name) {
    if (c >= 'A' && c <= 'Z' && before >= 'a' && before <= 'z') spaced += ' ';
    spaced += c == '_' || c == '-' || c == '.' ? ' ' : c;
    before = c;
  }
  Cells words = split_plainly(folded(spaced), ' ');
  std::erase(words, "");
  return words;
}

Cells split_plainly(std::string_view line, char delimiter) {
  Cells cells;
  for (std::size_t start = 0, end = 0; end != kNone; start = end + 1) {
    end = cells.size() < kMaxColumns ? line.find(delimiter, start) : kNone;
    cells.emplace_back(line.substr(start, end - start));
  }
  return cells;
}

RecordParser::State RecordParser::add_line(std::string_view line) {
  const bool is_first_line = !in_quotes_;
  while (true) {
    if (in_quotes_) {
      cells_.back() += '\n';
    } else if (cells_.size() == kMaxColumns) {
      if (!is_first_line) return State::malformed;
      line.remove_prefix(cells_.emplace_back(line).size());
    } else if (const std::size_t first = line.find_first_not_of(' '); first != kNone && line[first] == '"') {
      line.remove_prefix(first + 1);
      cells_.emplace_back();
      in_quotes_ = true;
    } else {
      line.remove_prefix(cells_.emplace_back(line.substr(0, line.find(delimiter_))).size());
    }
    if (in_quotes_ && !take_quoted(line)) return State::in_quotes;
    if (line.empty()) return State::complete;
    if (line.front() != delimiter_) return State::malformed;
    line.remove_prefix(1);
  }
}

/// Takes text up to the closing quote, and the spaces after it. False if the line ends first.
bool RecordParser::take_quoted(std::string_view& rest) {
  while (in_quotes_) {
    const std::size_t quote = rest.find('"');
    cells_.back() += rest.substr(0, quote);
    if (quote == kNone) return false;
    in_quotes_ = rest.substr(quote).starts_with("\"\"");
    if (in_quotes_) cells_.back() += '"';
    rest.remove_prefix(quote + (in_quotes_ ? 2 : 1));
  }
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  return true;
}

TableLayout find_layout(const std::vector<std::string_view>& lines, char preferred, const HeaderHints& hints,
                        bool all) {
  const auto rank = [](const Reading& reading) { return std::pair(reading.named, reading.regular_rows); };
  Reading best = read_with(lines, preferred, hints);
  for (const char delimiter : {'\t', ';', ',', '|'}) {
    if (delimiter == preferred) continue;
    Reading other = read_with(lines, delimiter, hints);
    if (rank(other) > rank(best)) best = std::move(other);
  }
  TableLayout layout = layout_from(std::move(best.records), best.header, best.named);
  layout.delimiter = best.delimiter;
  if (layout.first_rows.empty()) return layout;
  if (layout.delimiter == '\t' || (layout.delimiter == kNoDelimiter && preferred == '\t')) {
    find_quoting(std::span(lines).subspan(layout.lines_above), all, layout);
  }
  return layout;
}

TableLayout find_layout(std::vector<Record> records, const HeaderHints& hints) {
  const auto named = named_header(records, hints);
  const std::size_t header = named ? *named : row_shaped_like_header(records, records.front().cells.size());
  return layout_from(std::move(records), header, named.has_value());
}

bool has_names(const std::vector<Record>& records, const std::vector<std::string>& names, std::size_t count) {
  return row_naming(records, names, count).has_value();
}

bool has_header_and_rows(const TableLayout& layout, const HeaderHints& hints, bool all) {
  const std::vector<Cells>& rows = layout.first_rows;
  if (layout.lines_above > 0 || rows.size() < (all ? 2 : 1)) return false;
  const Cells& header = rows.front();
  const auto is_familiar = [&](const std::string& cell) {
    return reads_like_name(cell) && std::ranges::count(hints.familiar, folded(cell)) > 0;
  };
  const auto as_wide = std::ranges::count(rows, header.size(), &Cells::size);
  return 10 * as_wide >= 9 * std::ssize(rows) &&
         (std::ranges::any_of(header, is_familiar) ||
          (header.size() > 1 && differs_from_rows(header, std::span(rows).subspan(1))));
}

}  // namespace levin::formats
