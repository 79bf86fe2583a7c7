#pragma once

#include "core/fail.hpp"
#include "levin/tasks/classification.hpp"
#include "tasks/answer_stream.hpp"
#include "tasks/tables/rows.hpp"

/// Opening a table for a classifier, for evaluations and predictions alike.
namespace levin::tasks {

inline void say(const Classifier& classifier, const std::vector<std::string>& lines) {
  if (!classifier.options().on_message) return;
  for (const std::string& line : lines) classifier.options().on_message(line);
}

inline TextRows open_table(const Classifier& classifier, const std::filesystem::path& table,
                           const TableFormat& format, RowUse use) {
  const auto form = use == RowUse::labelled ? formats::TableForm::automatic : form_to_answer(format);
  const std::size_t trained_on = classifier.head().text_columns.size();
  if (trained_on != 0 && !format.text_columns.empty() && format.text_columns.size() != trained_on) {
    refuse("the model was trained on {}, so `text_columns` must name {}",
           trained_on == 1 ? "single texts" : "pairs", trained_on == 1 ? "one column" : "two columns");
  }
  return {table, format, classifier.head(), use, form};
}

}  // namespace levin::tasks
