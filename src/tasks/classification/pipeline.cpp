#include "levin/tasks/pipeline.hpp"

#include <set>

#include "models/heads.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/predict.hpp"
#include "tasks/inference/row_pipeline.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

class ClassifierPipeline final : public Pipeline {
 public:
  ClassifierPipeline(const models::SavedModel& model, const InferenceOptions& options)
      : classifier_(model, options) {}

  const RunInfo& info() const override { return classifier_.info(); }

  Evaluation evaluate(std::span<const fs::path> tables, const TableFormat& format) const override {
    return tasks::evaluate(classifier_, tables, format);
  }

  void predict(const fs::path& table, const std::function<void(std::string_view)>& sink,
               const TableFormat& format, const PredictionLayout& layout) const override {
    predict_as_json(classifier_, table, sink, format, layout);
  }

  void predict_texts(std::span<const Text> texts, const std::function<void(std::string_view)>& sink,
                     int top) const override {
    predict_as_json(classifier_, texts, sink, top);
  }

  void write_predictions(const fs::path& table, const fs::path& output, const TableFormat& format,
                         const PredictionLayout& layout) const override {
    tasks::write_predictions(classifier_, table, output, format, layout);
  }

 private:
  Classifier classifier_;
};

bool accepts(const models::SavedModel& model) {
  return Classifier::accepts(model) && model.head.problem_type != models::kMultiLabelProblem;
}

bool fits(const Source& source) {
  TextRows rows(source.path, source.format, {}, RowUse::labelled);
  std::set<std::string> labels;
  std::size_t count = 0;
  for (std::optional<formats::Row> row; source.wants_more(count) && (row = rows.next()); ++count)
    labels.insert(rows.label_of(*row));
  return labels.size() > 1 && 2 * labels.size() <= count;
}

}  // namespace

TaskKind classification_task() {
  return {{"classification", "regression"},
          create_task<Classification>,
          fits,
          accepts,
          open_pipeline<ClassifierPipeline>};
}

}  // namespace levin::tasks
