#include "tasks/tables/label_lists.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/json_lines.hpp"
#include "formats/table_layout.hpp"
#include "levin/error.hpp"

namespace levin::tasks {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

bool starts_with_any(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text.front()) != kNone;
}

// Takes a quoted name or a number off the front of `rest`.
std::optional<std::string> take_item(std::string_view& rest) {
  const bool is_quoted = starts_with_any(rest, "\"'");
  const std::size_t end =
      is_quoted ? formats::closing_quote(rest, 0) + 1 : std::min(rest.find_first_of(", \n"), rest.size());
  if (end > rest.size()) return std::nullopt;
  const std::string_view item = rest.substr(0, end);
  rest.remove_prefix(end);
  if (!is_quoted) return formats::parse_number(item) ? std::optional(std::string(item)) : std::nullopt;
  try {
    return item.front() == '"' ? formats::cell_of(item) : std::string(item.substr(1, item.size() - 2));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

// As Spark, PostgreSQL, R and Python's tuples have it. "(0, 5)" and "[0, 5)" are ranges.
bool is_bracketed_list(std::string_view cell) {
  const auto within = [&](std::string_view open, char close) {
    return cell.starts_with(open) && cell.ends_with(close);
  };
  const bool is_tuple = (within("(", ')') || within("c(", ')')) && cell.find_first_of("\"'") != kNone;
  return cell.find(',') != kNone && (within("[", ']') || within("{", '}') || is_tuple);
}

// In lower case. A cell is one part if it is a number, or if a part would start with another separator, as
// in "C#,java".
formats::Cells parts_of(const std::string& cell, char mark) {
  formats::Cells parts = formats::split_plainly(cell, mark);
  std::ranges::transform(parts, parts.begin(), formats::folded);
  std::erase(parts, "");
  const auto is_cut_badly = [](const std::string& part) { return starts_with_any(part, ",;|"); };
  if (formats::parse_number(cell, ',') || std::ranges::any_of(parts, is_cut_badly))
    return {formats::folded(cell)};
  return parts;
}

// Some cell's parts must all occur elsewhere too. One of them must stand alone, or they must come in another
// order; for a mark that is common inside names, both.
bool joins_labels(const std::set<std::string>& cells, char mark) {
  std::set<formats::Cells> lists;
  for (const std::string& cell : cells) lists.insert(parts_of(cell, mark));
  std::map<std::string, int> uses;
  std::map<std::set<std::string>, int> orders;
  for (const formats::Cells& list : lists) {
    const std::set<std::string> parts(list.begin(), list.end());
    if (parts.size() == list.size()) ++orders[parts];
    for (const std::string& part : parts) ++uses[part];
  }
  const auto recurs = [&](const std::string& part) { return uses.at(part) > 1; };
  const auto stands_alone = [&](const std::string& part) { return lists.contains({part}); };
  const int least_signs = std::string_view(",;|#").find(mark) == kNone ? 2 : 1;
  return std::ranges::any_of(orders, [&](const auto& entry) {
    const auto& [parts, count] = entry;
    const int signs = (count > 1 ? 1 : 0) + (std::ranges::any_of(parts, stands_alone) ? 1 : 0);
    return parts.size() > 1 && signs >= least_signs && std::ranges::all_of(parts, recurs);
  });
}

}  // namespace

std::optional<char> separator_of(const std::set<std::string>& cells) {
  // A space often stands beside the true separator, so the rarer marks count only where no usual one does.
  for (const std::string_view marks : {",;|#", "/+&", " "}) {
    std::string found;
    std::ranges::copy_if(marks, std::back_inserter(found),
                         [&](char mark) { return joins_labels(cells, mark); });
    if (!found.empty()) return found.size() == 1 ? std::optional(found.front()) : std::nullopt;
  }
  return std::nullopt;
}

std::optional<std::vector<std::string>> list_items(std::string_view cell) {
  cell = formats::trimmed(cell);
  if (!cell.starts_with('[') || !cell.ends_with(']')) return std::nullopt;
  std::vector<std::string> items;
  for (std::string_view rest = cell.substr(1, cell.size() - 2); true;) {
    rest.remove_prefix(std::min(rest.find_first_not_of(", \n"), rest.size()));
    if (rest.empty()) return items;
    std::optional<std::string> item = take_item(rest);
    if (!item) return std::nullopt;
    items.push_back(*std::move(item));
  }
}

bool are_tags(const std::vector<std::string>& items) {
  const auto is_tag = [](const std::string& item) {
    return item == "O" || (item.size() > 2 && starts_with_any(item, "BIESLU") && item[1] == '-');
  };
  return items.size() > 1 && std::ranges::all_of(items, is_tag);
}

std::optional<std::string> why_not_one_label(std::string_view cell) {
  cell = formats::trimmed(cell);
  const auto verdict = [&](std::string_view what) {
    return fmt::format("the label {:.60} is {}, and a classifier takes one name for a row", cell, what);
  };
  const std::string_view inside = cell.empty() ? cell : formats::trimmed(cell.substr(1));
  const auto items = list_items(cell);
  if (cell.starts_with('[') && starts_with_any(inside, "[{("))
    return verdict("a list of spans or objects. Spans are for the task tagging");
  if (are_tags(items ? *items : formats::split_plainly(cell, ' ')))
    return verdict("a tag for each word. That is the task tagging");
  if (cell.starts_with('{') && starts_with_any(inside, "\"'"))
    return verdict("an object or a set. Several labels are for the task multi-label");
  if (items && items->empty()) return "the label is blank";
  if (items ? items->size() > 1 : is_bracketed_list(cell))
    return verdict("a list. That is the task multi-label, or tagging if each word has its item");
  return std::nullopt;
}

}  // namespace levin::tasks
