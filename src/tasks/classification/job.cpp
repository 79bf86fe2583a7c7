// One class or one value for a text.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/cells.hpp"
#include "models/heads.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/distillation.hpp"
#include "tasks/classification/evaluate.hpp"
#include "tasks/classification/grade.hpp"
#include "tasks/classification/unlabelled.hpp"
#include "tasks/driver/names_given.hpp"
#include "tasks/heads/explanation.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/table_pipeline.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;

// Labels that the training table had as numbers or booleans are written as such.
const char* type_of_labels(const models::HeadInfo& head) {
  using formats::OutputColumn;
  const auto all = [&](const auto& test) { return std::ranges::all_of(head.labels, test); };
  if (head.value_labels.size() < head.labels.size()) return OutputColumn::kText;
  if (all([](const std::string& label) { return label == "true" || label == "false"; }))
    return OutputColumn::kBoolean;
  if (all(formats::is_plain_integer)) return OutputColumn::kInteger;
  const auto has_fraction = [](const std::string& label) { return label.find('.') != std::string::npos; };
  return all(formats::is_json) && all(has_fraction) ? OutputColumn::kNumber : OutputColumn::kText;
}

class ClassifierPipeline final : public PipelineOf<Classifier> {
 public:
  using PipelineOf::PipelineOf;

 private:
  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    if (model().is_regression()) expect_no_top(call, "gives a value");
    const std::vector<Answer> typed = model()(texts, call);
    std::vector<JobAnswer> answers =
        job_answers(typed, [&](const Answer& answer) { return to_json(answer, call.top); });
    for (std::size_t i = 0; call.explain && i < texts.size(); ++i)
      answers[i].value.add("words", explain(model(), texts[i], typed[i].label, call));
    return answers;
  }

  JsonValue to_json(const Answer& answer, int top) const {
    if (model().is_regression()) return JsonValue::object({{"value", JsonValue::score(answer.value)}});
    const Cells& labels = model().head().labels;
    JsonValue json = JsonValue::object({{"label", answer.abstains ? JsonValue() : labels[answer.label]},
                                        {"scores", scores_by_label(answer.scores, labels, top)}});
    if (answer.in_scope) json.add("in_scope", JsonValue::score(*answer.in_scope));
    return json;
  }

  bool can_abstain() const override { return !model().is_regression(); }
  bool can_explain() const override { return true; }

  Evaluation score(std::span<const std::filesystem::path> tables, const TableFormat& format,
                   const CallOptions& call) const override {
    return evaluate_tables(model(), tables, format, call);
  }

  std::optional<AnswerLayout> answer_layout(const CallOptions& call) const override {
    constexpr const char* kNumber = formats::OutputColumn::kNumber;
    const char* const label = model().is_regression() ? kNumber : type_of_labels(model().head());
    std::vector<formats::OutputColumn> columns{{"prediction", label}, {"score", kNumber}};
    if (model().is_regression())
      return AnswerLayout{columns, [](const JsonValue& answer) {
                            return Cells{answer.at("value").text(), ""};
                          }};
    const int top = std::clamp(call.top, 1, static_cast<int>(model().head().labels.size()));
    for (int rank = 2; rank <= top; ++rank)
      columns.insert(columns.end(),
                     {{fmt::format("prediction_{}", rank), label}, {fmt::format("score_{}", rank), kNumber}});
    if (call.abstain) columns.push_back({"in_scope", kNumber});
    const auto cells_of = [has_scope = call.abstain](const JsonValue& answer) {
      Cells cells;
      for (const auto& [label, score] : answer.at("scores").members())
        cells.insert(cells.end(), {label, score.text()});
      if (answer.at("label").text() == "null") cells.front().clear();
      if (has_scope) cells.push_back(answer.at("in_scope").text());
      return cells;
    };
    return AnswerLayout{columns, cells_of, top};
  }
};

bool claims(const models::SavedModel& model) {
  return Classifier::accepts(model) && model.head.problem_type != models::kMultiLabelProblem;
}

std::unique_ptr<Task> create(const FinetuneOptions& options) {
  if (!options.task.empty() && options.regression && *options.regression != (options.task == "regression"))
    refuse("`regression` contradicts the task {}", options.task);
  expect_one_label_column(options.format);
  if (!options.glue.name.empty() && !options.format.none_label.empty())
    refuse("`none_label` is for a table (`train`), and not for a GLUE task");
  if (!options.glue.name.empty()) return create_glue_task(options);
  if (has_names_or_unlabelled(options)) {
    if (!options.train.empty()) return create_task_with_unlabelled(options);
    if (options.task == "regression" || options.regression == true) refuse("a regression needs `train`");
    return create_task_from_names(options);
  }
  return std::make_unique<Classification>(options);
}

bool fits(const Source& source) {
  TextRows rows(source);
  std::set<std::string> labels;
  std::size_t count = 0;
  for (std::optional<formats::Row> row; source.wants_more(count) && (row = rows.next()); ++count)
    labels.insert(rows.label_of(*row));
  return labels.size() > 1 && 2 * labels.size() <= count;
}

}  // namespace

JobKind classification_job() {
  return {{"classification", "regression"},
          open_pipeline<ClassifierPipeline>,
          claims,
          create,
          fits,
          grade_classes,
          distill_classifier};
}

}  // namespace levin::tasks
