#include "tasks/tables/column_kinds.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/cells.hpp"
#include "tasks/tables/fields.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::TableReader;

constexpr auto kIdNames =
    std::to_array<std::string_view>({"id", "idx", "index", "uid", "uuid", "guid", "key"});

// The last word of the name of a column that says when, where or by whom a text was written.
constexpr auto kCircumstances = std::to_array<std::string_view>(
    {"date",   "time",     "datetime",  "timestamp", "at",        "created",  "updated", "datum", "fecha",
     "url",    "link",     "path",      "filename",  "address",   "location", "from",    "to",    "cc",
     "sender", "receiver", "recipient", "author",    "annotator", "assignee", "username"});

// The word before "name" in that of a column of people.
constexpr auto kPeople = std::to_array<std::string_view>(
    {"user", "customer", "client", "author", "agent", "sender", "reviewer", "full", "first", "last", "file"});

constexpr auto kCalendarWords = std::to_array<std::string_view>(
    {"monday",   "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday",  "january",   "february",
     "march",    "april",   "may",       "june",     "july",   "august",   "october", "september", "november",
     "december", "mon",     "tue",       "wed",      "thu",    "fri",      "sat",     "sun",       "jan",
     "feb",      "mar",     "apr",       "jun",      "jul",    "aug",      "sep",     "oct",       "nov",
     "dec",      "at",      "am",        "pm",       "utc",    "gmt"});

constexpr auto kLabelStems = std::to_array<std::string_view>({"label", "class", "categor", "intent"});

template <class Names>
bool is_among(std::string_view word, const Names& names) {
  return std::ranges::find(names, word) != names.end();
}

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c & 0x80) != 0; }

std::vector<std::string_view> filled_cells(const TableReader& table, std::size_t column) {
  std::vector<std::string_view> cells;
  for (const Cells& row : table.sample()) {
    const std::string_view cell = formats::trimmed(row[column]);
    if (!cell.empty() && !is_placeholder(cell)) cells.push_back(cell);
  }
  return cells;
}

std::size_t count_different(const std::vector<std::string_view>& cells) {
  return std::set(cells.begin(), cells.end()).size();
}

bool is_address(std::string_view word) {
  const std::size_t at = word.find('@');
  return word.find("://") != word.npos || word.starts_with("www.") ||
         (at != word.npos && word.find('.', at) != word.npos);
}

// Those that are no number, code, address or part of a date. Where a script takes three bytes for a
// character, as those without spaces do, two characters count as a word.
int count_plain_words(std::string_view cell) {
  constexpr std::size_t kEnoughBytes = 400;
  const std::string text = formats::folded(cell.substr(0, cell.find_first_of(" \n", kEnoughBytes)));
  int words = 0;
  for (std::string& word : formats::split_plainly(text, ' ')) {
    if (is_address(word)) continue;
    const auto wide = std::ranges::count_if(word, [](char c) { return (c & 0xF0) == 0xE0; });
    if (wide >= 4) {
      words += static_cast<int>(wide / 2);
    } else if (word.find_first_of("0123456789") == word.npos) {
      std::erase_if(word, [](char c) { return !is_letter(c); });
      words += word.empty() || is_among(word, kCalendarWords) ? 0 : 1;
    }
  }
  return words;
}

// A JSON list or object, or a sender such as "Ann Marie Lee <ann@example.com>".
bool is_record(std::string_view cell) {
  const std::size_t open = cell.rfind('<');
  const bool opens_list =
      cell.starts_with("[\"") || cell.starts_with("['") || cell.starts_with("[{") || cell.starts_with("[[");
  return (opens_list && cell.ends_with(']')) || (cell.starts_with('{') && cell.ends_with('}')) ||
         (cell.ends_with('>') && open != cell.npos && cell.find('@', open) != cell.npos);
}

bool names_a_circumstance(const std::string& name) {
  const Cells words = formats::words_of_name(name);
  if (words.empty()) return false;
  if (words.back() == "name") return words.size() > 1 && is_among(words[words.size() - 2], kPeople);
  // A survey's question, such as "What took the most time", may end in any word.
  return words.size() <= 3 && is_among(words.back(), kCircumstances);
}

bool is_named_after_a_label(const TableReader& table, std::size_t column,
                            std::span<const std::size_t> labels) {
  const std::string name = formats::folded(table.columns()[column]);
  const auto has = [&](std::string_view part) { return name.find(part) != name.npos; };
  if (std::ranges::any_of(kLabelStems, has)) return true;
  const Cells words = formats::words_of_name(table.columns()[column]);
  return labels.size() == 1 && words.size() > 1 &&
         is_among(formats::folded(table.columns()[labels[0]]), words);
}

}  // namespace

bool is_mostly(std::span<const Cells> rows, std::size_t column,
               const std::function<bool(const std::string&)>& test) {
  return 2 * std::ranges::count_if(rows, [&](const Cells& row) { return test(row[column]); }) >
         std::ssize(rows);
}

bool is_id(const TableReader& table, std::size_t column) {
  const std::string& spelled = table.columns()[column];
  const std::string name = formats::folded(spelled);
  const bool is_camel_case =
      spelled.ends_with("Id") || (spelled.ends_with("ID") && spelled.find_first_of("aeiou") != spelled.npos);
  return is_among(name, kIdNames) || name.ends_with("_id") || name.ends_with(" id") || is_camel_case ||
         name.starts_with("unnamed: ");
}

bool holds_codes(const TableReader& table, std::size_t column) {
  return is_mostly(table.sample(), column, [](std::string_view cell) {
    cell = formats::trimmed(cell);
    const auto count = [&](char first, char last) {
      return std::ranges::count_if(cell, [&](char c) { return c >= first && c <= last; });
    };
    if (cell.empty() || count('\x01', '~') < std::ssize(cell)) return false;
    return count('0', '9') >= count('a', 'z') + count('A', 'Z') ||
           (count(' ', ' ') == 0 && cell.find_first_of("0123456789/@") != cell.npos);
  });
}

bool holds_numbers(const TableReader& table, std::size_t column) {
  return is_mostly(table.sample(), column,
                   [](std::string_view cell) { return formats::parse_number(cell, ',').has_value(); });
}

bool holds_sentences(const TableReader& table, std::size_t column) {
  return is_mostly(table.sample(), column, [](std::string_view cell) {
    cell = formats::trimmed(cell);
    return std::ranges::count(cell, ' ') >= 2 ||
           std::ranges::count_if(cell, [](char c) { return (c & 0x80) != 0; }) >= 24;
  });
}

bool repeats(const TableReader& table, std::size_t column) {
  std::set<std::string_view> values;
  for (const Cells& row : table.sample()) values.insert(row[column]);
  return values.size() > 1 && 2 * values.size() <= table.sample().size();
}

bool holds_prose(const TableReader& table, std::size_t column, bool has_text_name) {
  if (is_id(table, column) || names_a_circumstance(table.columns()[column])) return false;
  const std::vector<std::string_view> cells = filled_cells(table, column);
  const auto is_prose = [&](std::string_view cell) {
    return !is_record(cell) && count_plain_words(cell) >= (has_text_name ? 1 : 3);
  };
  return 2 * std::ranges::count_if(cells, is_prose) > std::ssize(cells) && count_different(cells) > 1;
}

bool varies(const TableReader& table, std::size_t column) {
  const std::vector<std::string_view> cells = filled_cells(table, column);
  return 2 * count_different(cells) > cells.size();
}

// It restates them if they decide its value, but for a few slips. That shows only in rows that share a label.
bool restates(const TableReader& table, std::size_t column, std::span<const std::size_t> labels) {
  const bool is_named = is_named_after_a_label(table, column, labels);
  if (is_named && !varies(table, column)) return true;
  std::map<std::string, std::map<std::string, int>> values_by_label;
  for (const Cells& row : table.sample()) {
    if (formats::is_blank(row[column])) continue;
    std::string label;
    for (const std::size_t each : labels) label += label_key(row[each]) + '\n';
    ++values_by_label[label][formats::folded(row[column])];
  }
  // Of the rows whose label an earlier one has too.
  int agreeing = 0;
  int compared = 0;
  std::set<std::string_view> commonest_values;
  for (const auto& [label, counts] : values_by_label) {
    const auto commonest =
        std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
    commonest_values.insert(commonest->first);
    agreeing += commonest->second - 1;
    for (const auto& [value, count] : counts) compared += count;
    --compared;
  }
  // A form's default answer agrees with itself too, but under every label.
  if (commonest_values.size() < 2 || 10 * agreeing < 9 * compared) return false;
  return is_named || (compared > 0 && !varies(table, column));
}

}  // namespace levin::tasks
