// One class or one value for a text.

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "models/heads.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/evaluate.hpp"
#include "tasks/classification/grade.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/table_pipeline.hpp"
#include "tasks/tables/record_file.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;

class ClassifierPipeline final : public PipelineOf<Classifier> {
 public:
  using PipelineOf::PipelineOf;

 private:
  std::vector<JobAnswer> compute(std::span<const Text> texts, const CallOptions& call) const override {
    if (model().is_regression()) expect_no_top(call, "gives a value");
    const Cells& labels = model().head().labels;
    return job_answers(model()(texts, call), [&](const Answer& answer) {
      if (model().is_regression()) return JsonValue::object({{"value", JsonValue::score(answer.value)}});
      return JsonValue::object(
          {{"label", labels[answer.label]}, {"scores", scores_by_label(answer.scores, labels, call.top)}});
    });
  }

  Evaluation score(std::span<const std::filesystem::path> tables, const TableFormat& format,
                   const CallOptions& /*call*/) const override {
    return evaluate_tables(model(), tables, format);
  }

  std::optional<CsvLayout> csv_layout(const CallOptions& call) const override {
    Cells names{"prediction", "score"};
    if (model().is_regression())
      return CsvLayout{names, [](const JsonValue& answer) { return Cells{answer.at("value").text(), ""}; }};
    const int top = std::clamp(call.top, 1, static_cast<int>(model().head().labels.size()));
    for (int rank = 2; rank <= top; ++rank)
      names.insert(names.end(), {fmt::format("prediction_{}", rank), fmt::format("score_{}", rank)});
    const auto cells_of = [](const JsonValue& answer) {
      Cells cells;
      for (const auto& [label, score] : answer.at("scores").members())
        cells.insert(cells.end(), {label, score.text()});
      return cells;
    };
    return CsvLayout{names, cells_of, top};
  }
};

bool claims(const models::SavedModel& model) {
  return Classifier::accepts(model) && model.head.problem_type != models::kMultiLabelProblem;
}

std::unique_ptr<Task> create(const FinetuneOptions& options) {
  if (!options.task.empty() && options.regression && *options.regression != (options.task == "regression"))
    refuse("`regression` contradicts the task {}", options.task);
  expect_one_label_column(options.format);
  if (!options.glue.name.empty()) return create_glue_task(options);
  return std::make_unique<Classification>(options);
}

bool fits(const Source& source) {
  const RecordFile file(source.path);
  TextRows rows(file, source);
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
          grade_classes};
}

}  // namespace levin::tasks
