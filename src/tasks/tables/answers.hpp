#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/atomic_file.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/rows.hpp"

/// A model's answers to the rows of a table, beside the columns that are passed on. A `TextModel` is a
/// `Classifier` or its like.
namespace levin::tasks {

/// Opens a table to answer, with as many texts in a row as the model was `trained` on.
TextRows rows_to_answer(const std::filesystem::path& table, const TableFormat& format,
                        const models::HeadInfo& trained, const PredictionLayout& layout = {});

/// Throws `InputError` unless `format` names as many text columns as the model was trained on, or none.
void expect_trained_columns(const TableFormat& format, const models::HeadInfo& trained);

/// The same of each of `texts`.
void expect_trained_texts(std::span<const Text> texts, const models::HeadInfo& trained);

/// The model computes in 32 bits, and more digits would only be noise.
std::string shown(double number);

/// The `top` likeliest, the best first; or with 0, all in their own order.
std::vector<int> best_of(std::span<const double> scores, int top);

/// Those as a JSON object. `quoted_labels` are JSON strings.
std::string scores_as_json(std::span<const double> scores, const formats::Cells& quoted_labels, int top);
formats::Cells quoted_for_json(formats::Cells texts);

/// The input's columns that go with each answer. One whose name the answer needs gets "input_" in front.
struct KeptColumns {
  KeptColumns(formats::TableReader& table, const PredictionLayout& layout, const formats::Cells& own_names,
              bool all_by_default);

  std::vector<std::size_t> columns;
  formats::Cells names;
};

/// Throws `InputError` if the output would replace the input. Makes the folder above it.
void prepare_output(const std::filesystem::path& table, const std::filesystem::path& output);

/// Passes each batch of rows to `sink`, with their answers.
template <class TextModel, class Sink>
void answer_rows(const TextModel& model, TextRows& rows, const Sink& sink) {
  say(model.options(), rows.notes());
  const std::vector<std::string> warnings = answer_all(model, rows.source(), sink);
  warn(model.options(), rows.warnings());
  warn(model.options(), warnings);
}

/// A JSON line for each row. `members_of` gives an answer's, whose keys are `own_names`.
template <class TextModel, class MembersOf>
void print_answers(const TextModel& model, TextRows& rows, const PredictionLayout& layout,
                   const formats::Cells& own_names, const MembersOf& members_of,
                   const std::function<void(std::string_view)>& sink) {
  const KeptColumns kept(rows.table(), layout, own_names, false);
  const formats::Cells keys = quoted_for_json(kept.names);
  answer_rows(model, rows, [&](const std::vector<formats::Row>& batch, const auto& answers) {
    std::string lines;
    for (std::size_t i = 0; i < batch.size(); ++i) {
      lines += '{';
      for (std::size_t k = 0; k < keys.size(); ++k)
        lines += keys[k] + ": " + rows.table().as_json(batch[i], kept.columns[k]) + ", ";
      lines += members_of(answers[i]) + "}\n";
    }
    sink(lines);
  });
}

/// The same for texts in memory.
template <class TextModel, class MembersOf>
void print_answers(const TextModel& model, std::span<const Text> texts, const MembersOf& members_of,
                   const std::function<void(std::string_view)>& sink) {
  const auto print = [&](const auto& /*texts*/, const auto& answers) {
    std::string lines;
    for (const auto& answer : answers) lines += '{' + members_of(answer) + "}\n";
    sink(lines);
  };
  warn(model.options(), answer_all(model, source_of(texts, std::identity()), print));
}

/// The rows' answers as CSV, after `prepare_output`.
template <class TextModel, class CellsOf>
void write_answers(const TextModel& model, TextRows& rows, const PredictionLayout& layout,
                   const formats::Cells& own_names, const CellsOf& cells_of,
                   const std::filesystem::path& output) {
  const KeptColumns kept(rows.table(), layout, own_names, true);
  AtomicFile file(output);
  const auto write = [&](formats::Cells cells, const formats::Cells& own) {
    cells.insert(cells.end(), own.begin(), own.end());
    file.write(formats::csv_line(cells));
  };
  write(kept.names, own_names);
  answer_rows(model, rows, [&](const std::vector<formats::Row>& batch, const auto& answers) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      formats::Cells cells;
      for (const std::size_t column : kept.columns) cells.push_back(batch[i].cells[column]);
      write(std::move(cells), cells_of(answers[i]));
    }
  });
  file.commit();
  if (layout.kept_columns.empty()) warn(model.options(), rows.table().warnings_of_lost_columns());
}

}  // namespace levin::tasks
