#include "tasks/multi_label/name_columns.hpp"

#include <algorithm>
#include <set>

#include "formats/cells.hpp"
#include "tasks/multi_label/flags.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/numbered_columns.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::TableReader;
using Indices = std::vector<std::size_t>;

// Flags and ratings are no names. Nor are several annotators' verdicts, or answers such as "present", which
// show by standing twice in a row.
bool hold_names(const TableReader& table, const Indices& columns) {
  std::size_t names = 0;
  std::size_t others = 0;
  for (const Cells& row : table.sample()) {
    std::set<std::string> own;
    for (const std::size_t column : columns) {
      const std::string& cell = row[column];
      if (means_no_label(cell)) continue;
      const bool is_name = !as_flag(cell).has_value() && !formats::parse_number(cell, ',');
      ++(is_name && own.insert(label_key(cell)).second ? names : others);
    }
  }
  return columns.size() > 1 && names > 10 * others;
}

Indices columns_with(const TableReader& table, const Labels& labels) {
  Indices columns;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    std::int64_t balance = 0;
    for (const Cells& row : table.sample()) {
      if (!means_no_label(row[column])) balance += labels.find(row[column]) ? 1 : -1;
    }
    if (balance > 0) columns.push_back(column);
  }
  return columns;
}

Indices usual_columns(const TableReader& table) {
  const std::optional<std::size_t> list = first_column(table, {"labels", "label", "tags", "accept"});
  for (const char* stem :
       {"label", "labels", "tag", "tags", "category", "class", "topic", "intent", "genre"}) {
    Indices columns = numbered_columns(table, {stem});
    if (columns.size() > 1 && (!list || std::ranges::count(columns, *list) > 0)) return columns;
  }
  return {};
}

}  // namespace

std::vector<std::size_t> name_columns(const TableReader& table, const Source& source) {
  if (!source.format.label_column.empty() || source.guess == Guessing::first_rows) return {};
  Indices columns;
  for (const std::string& name : source.format.label_columns) columns.push_back(table.column(name));
  if (columns.empty() && !first_column(table, {source.trained.label_column})) {
    columns = usual_columns(table);
    if (columns.empty() && !source.trained.labels.empty() && !has_label_column(table))
      columns = columns_with(table, Labels(source.trained.labels));
  }
  return hold_names(table, columns) ? columns : Indices();
}

bool means_no_label(std::string_view cell) {
  const std::string key = formats::folded(cell);
  return key.empty() || key == "none" || key == "nil" || key == "<na>" || key == "0" || is_placeholder(key);
}

}  // namespace levin::tasks
