#include "formats/table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/utf8.hpp"

namespace levin::formats {
namespace {

constexpr std::size_t kSampleBytes = std::size_t{256} << 10;
constexpr std::size_t kSampleLines = 1000;
constexpr std::size_t kMaxRecordBytes = std::size_t{64} << 20;

std::vector<std::string_view> first_lines(LineReader& reader) {
  std::string_view text = reader.peek(kSampleBytes);
  const bool cut = text.size() >= kSampleBytes;
  std::vector<std::string_view> lines;
  while (!text.empty() && lines.size() < kSampleLines) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos && cut && !lines.empty()) break;
    std::string_view& line = lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  return lines;
}

/// In lower case, and looking through that of a compressed file.
std::string extension_of(const std::filesystem::path& path) {
  const std::string last = folded(path.extension().string());
  return last == ".gz" || last == ".zst" ? folded(path.stem().extension().string()) : last;
}

bool all_blank(const Cells& cells) { return std::ranges::all_of(cells, is_blank); }

/// Null for a line that is not JSON, which is refused when its turn comes. So are bytes that are not UTF-8.
Json parse_leniently(std::string_view line) {
  std::string text;
  while (!line.empty()) append_character(take_character(line), text);
  try {
    return parse_json(text, "the line");
  } catch (const InputError&) {
    return nullptr;
  }
}

std::string cell_of(const Json& value) {
  if (value.is_null()) return "";
  return value.is_string() ? value.get<std::string>() : to_text(value);
}

}  // namespace

TableReader::TableReader(const std::filesystem::path& path, TableOptions options)
    : name_(path == "-" ? "standard input" : path.string()),
      options_(std::move(options)),
      lines_(path, {.encoding = options_.encoding, .keep_damaged = true}) {
  const std::vector<std::string_view> lines = first_lines(lines_);
  const auto first = std::ranges::find_if_not(lines, is_blank);
  if (first == lines.end()) refuse("{} is empty", name_);
  const std::string_view start = trimmed(*first);
  if (start == "[" || start == "{" || start.starts_with("[{")) {
    refuse("{} is one JSON value; save it as JSON Lines, with an object on each line, or as CSV", name_);
  }
  const auto opens_object = [](std::string_view line) { return trimmed(line).starts_with('{'); };
  if (start.starts_with("{\"") ||
      (extension_of(path).ends_with("jsonl") && std::ranges::any_of(lines, opens_object))) {
    start_json(lines);
  } else {
    start_delimited(lines, path);
  }
  find_decimal_marks();
}

// The columns are the members that the first lines have between them.
void TableReader::start_json(const std::vector<std::string_view>& lines) {
  json_ = true;
  for (const std::string_view line : lines) {
    const Json object = parse_leniently(line);
    if (!object.is_object()) continue;
    Cells& cells = layout_.first_rows.emplace_back();
    for (const auto& member : object.items()) {
      const std::string key = folded(member.key());
      const std::size_t index = std::ranges::find(folded_columns_, key) - folded_columns_.begin();
      if (index == columns_.size()) {
        if (index == kMaxColumns) refuse("{} has more than {} columns", name_, kMaxColumns);
        columns_.emplace_back(trimmed(member.key()));
        folded_columns_.push_back(key);
      }
      cells.resize(columns_.size());
      cells[index] = cell_of(member.value());
    }
  }
  if (columns_.empty()) refuse("{} does not start with JSON Lines: one whole object on each line", name_);
}

void TableReader::start_delimited(const std::vector<std::string_view>& lines,
                                  const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (options_.form == TableForm::plain_tabs) {
    layout_ = {.delimiter = '\t', .quotes = false, .first_rows = {split_plainly(lines[0], '\t')}};
  } else {
    layout_ = find_layout(lines, extension == ".tsv" ? '\t' : ',',
                          options_.header ? options_.hints : HeaderHints{});
  }
  // Further down in a list of texts, a line that reads like a column's name is just another text.
  const bool is_table = layout_.delimiter == '\t' || (layout_.header_named && layout_.lines_above == 0);
  text_lines_ = options_.form == TableForm::automatic_or_text && !is_table &&
                (extension == ".txt" || extension.empty());
  if (text_lines_) {
    layout_ = {.delimiter = kNoDelimiter, .quotes = false};
    columns_ = {"text"};
  } else if (layout_.first_rows.empty()) {
    refuse("{} is empty", name_);
  } else if (options_.header) {
    read_header();
  } else {
    while (columns_.size() < layout_.first_rows[0].size())
      columns_.push_back(std::to_string(columns_.size() + 1));
  }
  if (columns_.size() > kMaxColumns) refuse("{} has more than {} columns", name_, kMaxColumns);
  std::ranges::transform(columns_, std::back_inserter(folded_columns_), folded);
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
  for (const std::string& cell : header.cells) columns_.emplace_back(trimmed(cell));
  while (columns_.size() > 1 && columns_.back().empty()) columns_.pop_back();
  layout_.first_rows.erase(layout_.first_rows.begin());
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

std::optional<Row> TableReader::next() {
  std::int64_t empty_rows = 0;
  while (const Line* line = line_ahead(0)) {
    if (!text_lines_ && is_blank(line->text)) {
      ahead_.pop_front();
      ++empty_rows;
      continue;
    }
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
    if (problem.empty()) return row;
    reject(row, problem);
  }
  return std::nullopt;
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
    if (ahead_.front().damaged) problem = "the row is not valid UTF-8; " + LineOptions().advice;
  }
  return problem;
}

std::string TableReader::read_json(Row& row) {
  row = {ahead_[0].number, Cells(columns_.size())};
  try {
    const auto object = JsonObject::parse(ahead_[0].text, "the line");
    for (const auto& member : object.json().items()) {
      const auto column = std::ranges::find(folded_columns_, folded(member.key()));
      if (column != folded_columns_.end())
        row.cells[column - folded_columns_.begin()] = cell_of(member.value());
    }
  } catch (const InputError& error) {
    return take_lines(1, error.what());
  }
  return take_lines(1, "");
}

bool TableReader::is_whole_row(const Line& line) const {
  return layout_.delimiter == '\t' && std::ranges::count(line.text, '\t') + 1 == std::ssize(columns_);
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

std::string TableReader::fit_to_columns(Row& row) const {
  while (row.cells.size() > columns_.size() && is_blank(row.cells.back())) row.cells.pop_back();
  if (row.cells.size() == columns_.size()) return "";
  if (row.cells.size() > kMaxColumns) return fmt::format("the row has more than {} fields", kMaxColumns);
  const std::string_view cause =
      row.cells.size() > columns_.size() ? "; a field with the delimiter needs quotes" : "";
  return fmt::format("expected {} fields but found {}{}", columns_.size(), row.cells.size(), cause);
}

std::optional<double> TableReader::number(const Row& row, std::size_t column) const {
  return parse_number(row.cells[column], decimal_marks_[column]);
}

void TableReader::reject(const Row& row, std::string_view reason) {
  if (options_.bad_rows != BadRows::skip) {
    refuse("{}:{}: {}{}", name_, row.line, reason,
           options_.bad_rows == BadRows::refuse ? ". --skip-bad-rows leaves such rows out" : "");
  }
  if (skipped_rows_++ == 0) first_skipped_ = fmt::format("line {}: {}", row.line, reason);
}

std::vector<std::string> TableReader::notes() const {
  std::vector<std::string> notes;
  // They would shift answers that are joined to the input by their places.
  if (inner_empty_rows_ > 0 && options_.form == TableForm::automatic_or_text)
    notes.push_back(fmt::format("{}: empty rows get no answer, and there are {} before the last row", name_,
                                inner_empty_rows_));
  if (!title_.empty() && !title_.starts_with("sep=")) {
    notes.push_back(
        fmt::format("{}: the header is on line {}; what is above it was left out, from \"{:.60}\" on", name_,
                    layout_.lines_above + 1, title_));
  }
  if (repeated_headers_ > 0)
    notes.push_back(fmt::format("{}: repeats of the header left out: {}", name_, repeated_headers_));
  if (skipped_rows_ > 0) {
    notes.push_back(
        fmt::format("{}: bad rows skipped: {} (the first on {})", name_, skipped_rows_, first_skipped_));
  }
  return notes;
}

}  // namespace levin::formats
