// `read_class_names`.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/line_reader.hpp"
#include "formats/stored_file.hpp"
#include "tasks/tables/named_classes.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

void add(std::string_view name, std::string_view description, ClassNames& classes) {
  classes.names.emplace_back(formats::trimmed(name));
  classes.descriptions.emplace_back(formats::trimmed(description));
}

ClassNames from_table(const fs::path& file) {
  const std::vector<std::string> usual{"label", "name", "class", "category", "intent"};
  formats::TableOptions options{.bad_rows = formats::BadRows::never_skip};
  options.hints.familiar = usual;
  formats::TableReader table(file, options);
  const std::optional<std::size_t> names = first_column(table, usual);
  if (!names) refuse("{} has no column \"label\"; a bare list of names goes in a .txt file", table.name());
  const std::optional<std::size_t> descriptions = first_column(table, {"description", "desc", "definition"});
  for (std::size_t column = 0; !descriptions && column < table.columns().size(); ++column) {
    if (column == *names || formats::is_blank(table.columns()[column])) continue;
    refuse(
        "{} has the column \"{:.60}\"; call it \"description\" if it describes the classes, or else remove "
        "it",
        table.name(), table.columns()[column]);
  }
  ClassNames classes;
  while (const auto row = table.next())
    add(row->cells[*names], descriptions ? row->cells[*descriptions] : "", classes);
  return classes;
}

// A file without an ending may hold JSON Lines, as those from Python do.
ClassNames from_lines(const fs::path& file) {
  ClassNames classes;
  formats::LineReader lines(file);
  while (const std::optional<std::string_view> line = lines.next()) {
    if (formats::is_blank(*line)) continue;
    if (classes.names.empty() && line->starts_with("{\"") && !formats::is_pipe(file)) return from_table(file);
    const std::size_t tab = std::min(line->find('\t'), line->size());
    add(line->substr(0, tab), line->substr(tab), classes);
  }
  return classes;
}

// Any other JSON is a table.
ClassNames from_json(const fs::path& file) {
  const formats::Json json = formats::read_json(file);
  if (!json.is_structured() || !std::ranges::all_of(json, &formats::Json::is_string)) return from_table(file);
  ClassNames classes;
  for (const auto& [key, value] : json.items()) {
    const auto& text = value.get_ref<const std::string&>();
    json.is_object() ? add(key, text, classes) : add(text, "", classes);
  }
  return classes;
}

ClassNames from_any(const fs::path& file) {
  const std::string ending = formats::folded(file.extension().string());
  if (ending == ".json") return from_json(file);
  return ending.empty() || ending == ".txt" ? from_lines(file) : from_table(file);
}

}  // namespace

ClassNames read_class_names(const fs::path& file) {
  ClassNames classes = from_any(file);
  if (classes.names.empty()) refuse("{} names no class", file.string());
  expect_class_names(classes);
  return classes;
}

}  // namespace levin::tasks
