#include "tasks/multi_label/flags.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "formats/cells.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;

// With the words that spreadsheets write in German, French and Spanish.
constexpr auto kYes = std::to_array<std::string_view>(
    {"true", "yes", "x", "y", "t", "wahr", "ja", "vrai", "oui", "verdadero", "sí", "✓", "✔"});
constexpr auto kNo =
    std::to_array<std::string_view>({"", "false", "no", "n", "f", "falsch", "nein", "faux", "non", "falso"});
constexpr auto kPlain = std::to_array<std::string_view>({"1", "true", "yes", "x", "0", "false", "no", ""});

bool is_share(std::string_view item) {
  const std::optional<double> value = formats::parse_number(item);
  return value && *value >= 0 && *value <= 1;
}

}  // namespace

std::optional<bool> as_flag(std::string_view cell) {
  const std::string key = label_key(cell);
  const std::optional<double> value = formats::parse_number(key);
  if (value == 1.0 || std::ranges::count(kYes, key) > 0) return true;
  if (value == 0.0 || std::ranges::count(kNo, key) > 0) return false;
  return std::nullopt;
}

bool is_plain_flag(std::string_view cell) { return std::ranges::count(kPlain, label_key(cell)) > 0; }

std::optional<Cells> flag_items(std::string_view cell) {
  cell = cell.substr(0, cell.find("dtype="));
  // Between semicolons or bars, a comma is a decimal mark.
  const std::string_view gaps =
      cell.find_first_of(";|") == cell.npos ? " \t\r\n[](){}'\"," : " \t\r\n[](){}'\";|";
  Cells items;
  for (std::size_t start = 0; (start = cell.find_first_not_of(gaps, start)) != cell.npos;) {
    const std::size_t end = std::min(cell.find_first_of(gaps, start), cell.size());
    std::string_view item = cell.substr(start, end - start);
    start = end;
    if (cell.substr(end).starts_with('(')) continue;  // Such as "array" and "np.float64".
    if (item == "np.True_" || item == "np.False_") item = item.substr(3, item.size() - 4);
    if (!as_flag(item).has_value() && !is_share(item)) return std::nullopt;
    items.emplace_back(item);
  }
  return items;
}

std::size_t flags_in_a_list(std::span<const Cells> rows, std::size_t column) {
  std::map<std::size_t, std::size_t> rows_by_length;
  std::set<std::optional<bool>> values;
  std::size_t filled = 0;
  for (const Cells& row : rows) {
    if (formats::is_blank(row[column])) continue;
    ++filled;
    const Cells items = flag_items(row[column]).value_or(Cells());
    ++rows_by_length[items.size()];
    for (const std::string& item : items) values.insert(as_flag(item));
  }
  for (const auto& [length, count] : rows_by_length) {
    // [0, 1] may be two ids, which other rows then show. No list of ids has three of 0 and 1.
    const bool is_sure = length == 2 ? count == filled : length > 2 && 2 * count > filled;
    if (is_sure && values.size() > 1) return length;
  }
  return 0;
}

}  // namespace levin::tasks
