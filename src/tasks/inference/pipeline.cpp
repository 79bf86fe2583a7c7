#include <algorithm>

#include "tasks/inference/answer_table.hpp"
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

Cells keys_of(const JobAnswer& answer) {
  Cells keys;
  for (const auto& [key, value] : answer.value.members()) keys.push_back(key);
  return keys;
}

}  // namespace

std::size_t Pipeline::texts_in_a_row() const {
  const std::size_t columns = model().head().text_columns.size();
  return columns > 2 ? 1 : columns;
}

bool Pipeline::takes_single_texts() const { return texts_in_a_row() != 2 || reads_fields(model().head()); }

Answers Pipeline::answer(std::span<const Text> texts, const CallOptions& call) const {
  if (call.top < 0) refuse("`top` must be at least 1, not {}", call.top);
  if ((call.abstain || call.threshold) && !can_abstain())
    refuse("`{}` is for a model that gives one of several classes", call.abstain ? "abstain" : "threshold");
  if (call.explain && !can_explain())
    refuse("`explain` is for a model that was fine-tuned to give a text classes or a value");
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
          members += JsonValue(names[k]).text() + ": " + batch[i].as_json(kept[k]) + ", ";
        lines.append(answers[i].value.text().insert(1, members)).push_back('\n');
      }
      sink(lines);
    });
  });
}

void TablePipeline::write_predictions(const fs::path& table, const fs::path& output,
                                      const TableFormat& format, const CallOptions& call) const {
  answer({}, call);
  if (call.explain)
    refuse("the words of `explain` do not fit the cells of {}; take them as JSON Lines", output.string());
  const std::optional<AnswerLayout> layout = answer_layout(call);
  if (!layout)
    refuse("this model's answers do not fit the cells of {}; take them as JSON Lines", output.string());
  CallOptions for_cells = call;
  for_cells.top = layout->top;
  with_rows(table, format, [&](TextRows& rows) {
    AnswerTable file(table, rows.table(), output, call.kept_columns, {.answer = layout->columns});
    answer_rows(call_of(*this, for_cells), rows, rows.source(),
                [&](const Rows& batch, const Answers& answers) {
                  for (std::size_t i = 0; i < batch.size(); ++i)
                    file.add(batch[i], {layout->cells_of(answers[i].value)});
                });
    warn(model().options(), file.commit());
  });
}

}  // namespace levin::tasks
