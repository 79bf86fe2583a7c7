#include "tasks/tables/answers.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"

namespace levin::tasks {

namespace fs = std::filesystem;
using formats::Cells;

TextRows rows_to_answer(const fs::path& table, const TableFormat& format, const models::HeadInfo& trained,
                        const PredictionLayout& layout) {
  if (layout.top < 0) refuse("`top` must be at least 1, not {}", layout.top);
  expect_trained_columns(format, trained);
  return {table, format, trained, RowUse::unlabelled, form_to_answer(format)};
}

void expect_trained_columns(const TableFormat& format, const models::HeadInfo& trained) {
  const std::size_t count = trained.text_columns.size();
  if (count == 0 || format.text_columns.empty() || format.text_columns.size() == count) return;
  refuse("the model was trained on {}, so `text_columns` must name {}", count == 1 ? "single texts" : "pairs",
         count == 1 ? "one column" : "two columns");
}

void expect_trained_texts(std::span<const Text> texts, const models::HeadInfo& trained) {
  const std::size_t count = trained.text_columns.size();
  for (const Text& text : texts) {
    if (count == 1 && text.second) refuse("the model was trained on single texts, and was given a pair");
    if (count == 2 && !text.second) refuse("the model was trained on pairs, and was given a single text");
  }
}

std::string shown(double number) { return fmt::format("{}", static_cast<float>(number)); }

std::vector<int> best_of(std::span<const double> scores, int top) {
  if (top < 0) refuse("`top` must be at least 1, not {}", top);
  std::vector<int> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  if (top == 0) return ids;
  std::ranges::stable_sort(ids, std::greater(), [&](int id) { return scores[id]; });
  ids.resize(std::min<std::size_t>(ids.size(), top));
  return ids;
}

std::string scores_as_json(std::span<const double> scores, const Cells& quoted_labels, int top) {
  Cells members;
  for (const int id : best_of(scores, top)) members.push_back(quoted_labels[id] + ": " + shown(scores[id]));
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

Cells quoted_for_json(Cells texts) {
  for (std::string& text : texts) text = formats::quoted_for_json(text);
  return texts;
}

KeptColumns::KeptColumns(formats::TableReader& table, const PredictionLayout& layout, const Cells& own_names,
                         bool all_by_default) {
  for (const std::string& name : layout.kept_columns) {
    if (const std::size_t column = table.column_anywhere(name); std::ranges::count(columns, column) == 0)
      columns.push_back(column);
  }
  if (columns.empty() && all_by_default) {
    columns.resize(table.columns().size());
    std::iota(columns.begin(), columns.end(), 0);
  }
  std::set<std::string> taken;
  for (const std::string& name : table.columns()) taken.insert(formats::folded(name));
  for (const std::size_t column : columns) {
    std::string& name = names.emplace_back(table.columns()[column]);
    if (std::ranges::count(own_names, formats::folded(name)) == 0) continue;
    while (taken.contains(formats::folded(name))) name.insert(0, "input_");
  }
}

void prepare_output(const fs::path& table, const fs::path& output) {
  std::error_code absent;
  if (fs::equivalent(table == "-" ? "/dev/stdin" : table, output, absent) &&
      fs::is_regular_file(output, absent))
    refuse("{} is the input; name another output file", output.string());
  if (output.has_parent_path()) make_folder(output.parent_path());
}

}  // namespace levin::tasks
