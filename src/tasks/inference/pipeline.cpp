#include <algorithm>
#include <numeric>
#include <set>

#include "core/atomic_file.hpp"
#include "core/files.hpp"
#include "formats/cells.hpp"
#include "levin/files.hpp"
#include "tasks/inference/table_pipeline.hpp"
#include "tasks/tables/fields.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Cells;
using Answers = std::vector<JobAnswer>;
using Rows = std::vector<formats::Row>;

auto call_of(const Pipeline& pipeline, const CallOptions& call) {
  return model_call(pipeline.model(),
                    [&](std::span<const Text> texts) { return pipeline.answer(texts, call); });
}

std::vector<std::size_t> columns_named(formats::TableReader& table, const Cells& names) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    if (const std::size_t column = table.column_anywhere(name); std::ranges::count(columns, column) == 0)
      columns.push_back(column);
  }
  return columns;
}

// A column whose name the answer needs gets "input_" in front.
Cells names_beside(const Cells& own_names, const formats::TableReader& table,
                   std::span<const std::size_t> columns) {
  std::set<std::string> taken;
  for (const std::string& name : table.columns()) taken.insert(formats::folded(name));
  Cells names;
  for (const std::size_t column : columns) {
    std::string& name = names.emplace_back(table.columns()[column]);
    if (std::ranges::count(own_names, formats::folded(name)) == 0) continue;
    while (taken.contains(formats::folded(name))) name.insert(0, "input_");
  }
  return names;
}

Cells keys_of(const JobAnswer& answer) {
  Cells keys;
  for (const auto& [key, value] : answer.value.members()) keys.push_back(key);
  return keys;
}

void prepare_output(const fs::path& table, const fs::path& output) {
  expect_no_input_among({output}, {table}, "output file");
  if (output.has_parent_path()) make_folder(output.parent_path());
}

}  // namespace

std::size_t Pipeline::texts_in_a_row() const {
  const std::size_t columns = model().head().text_columns.size();
  return columns > 2 ? 1 : columns;
}

bool Pipeline::takes_single_texts() const { return texts_in_a_row() != 2 || reads_fields(model().head()); }

Answers Pipeline::answer(std::span<const Text> texts, const CallOptions& call) const {
  if (call.top < 0) refuse("`top` must be at least 1, not {}", call.top);
  const auto is_pair = [](const Text& text) { return text.second.has_value(); };
  if (texts_in_a_row() == 1 && std::ranges::any_of(texts, is_pair))
    refuse("the model was trained on single texts, and was given a pair");
  if (texts_in_a_row() != 2 || std::ranges::all_of(texts, is_pair)) return compute(texts, call);
  if (!takes_single_texts()) refuse("the model was trained on pairs, and was given a single text");
  const bool is_second = main_field(model().head().text_columns) == 1;
  std::vector<Text> pairs(texts.begin(), texts.end());
  for (Text& pair : pairs) {
    if (!pair.second) pair = is_second ? Text{"", pair.first} : Text{pair.first, ""};
  }
  return compute(pairs, call);
}

void Pipeline::predict_texts(std::span<const Text> texts, const LineSink& sink,
                             const CallOptions& call) const {
  const auto print = [&](const auto& /*texts*/, const Answers& answers) {
    std::string lines;
    for (const JobAnswer& answer : answers) lines += answer.value.text() + '\n';
    sink(lines);
  };
  warn(model().options(), answer_all(call_of(*this, call), source_of(texts, std::identity()), print));
}

Evaluation Pipeline::score(std::span<const fs::path> /*tables*/, const TableFormat& /*format*/,
                           const CallOptions& /*call*/) const {
  refuse("this job has no labelled files to be evaluated on");
}

void TablePipeline::with_rows(const fs::path& table, const TableFormat& format,
                              const std::function<void(TextRows&)>& use) const {
  TextRows rows = rows_to_answer(table, format, model().head());
  use(rows);
}

void TablePipeline::predict(const fs::path& table, const LineSink& sink, const TableFormat& format,
                            const CallOptions& call) const {
  const auto answering = call_of(*this, call);
  with_rows(table, format, [&](TextRows& rows) {
    const std::vector<std::size_t> kept = columns_named(rows.table(), call.kept_columns);
    Cells names;
    answer_rows(answering, rows, rows.source(), [&](const Rows& batch, const Answers& answers) {
      if (names.size() != kept.size()) names = names_beside(keys_of(answers.front()), rows.table(), kept);
      std::string lines;
      for (std::size_t i = 0; i < batch.size(); ++i) {
        // A kept cell is JSON text already, spelled as its file has it.
        std::string members;
        for (std::size_t k = 0; k < kept.size(); ++k)
          members += JsonValue(names[k]).text() + ": " + rows.table().as_json(batch[i], kept[k]) + ", ";
        lines += answers[i].value.text().insert(1, members) + '\n';
      }
      sink(lines);
    });
  });
}

void TablePipeline::write_predictions(const fs::path& table, const fs::path& output,
                                      const TableFormat& format, const CallOptions& call) const {
  answer({}, call);
  const std::optional<CsvLayout> layout = csv_layout(call);
  if (!layout)
    refuse("this model's answers do not fit the cells of {}; take them as JSON Lines", output.string());
  CallOptions for_cells = call;
  for_cells.top = layout->top;
  prepare_output(table, output);
  with_rows(table, format, [&](TextRows& rows) {
    std::vector<std::size_t> kept = columns_named(rows.table(), call.kept_columns);
    if (kept.empty()) {
      kept.resize(rows.table().columns().size());
      std::iota(kept.begin(), kept.end(), 0);
    }
    AtomicFile file(output);
    file.limit_access({&table, 1});
    const auto write = [&](Cells cells, const Cells& own) {
      cells.insert(cells.end(), own.begin(), own.end());
      file.write(formats::csv_line(cells));
    };
    write(names_beside(layout->names, rows.table(), kept), layout->names);
    answer_rows(call_of(*this, for_cells), rows, rows.source(),
                [&](const Rows& batch, const Answers& answers) {
                  for (std::size_t i = 0; i < batch.size(); ++i) {
                    Cells cells;
                    for (const std::size_t column : kept) cells.push_back(batch[i].cells[column]);
                    write(std::move(cells), layout->cells_of(answers[i].value));
                  }
                });
    file.commit();
    if (call.kept_columns.empty()) warn(model().options(), rows.table().warnings_of_lost_columns());
  });
}

}  // namespace levin::tasks
