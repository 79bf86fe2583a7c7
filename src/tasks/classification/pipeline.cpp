#include "levin/tasks/pipeline.hpp"

#include "tasks/classification/classification.hpp"
#include "tasks/classification/predict.hpp"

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

  void write_predictions(const fs::path& table, const fs::path& output, const TableFormat& format,
                         const PredictionLayout& layout) const override {
    tasks::write_predictions(classifier_, table, output, format, layout);
  }

 private:
  Classifier classifier_;
};

std::unique_ptr<Task> create(const FinetuneOptions& options) {
  return std::make_unique<Classification>(options);
}

std::unique_ptr<Pipeline> open(const models::SavedModel& model, const InferenceOptions& options) {
  return std::make_unique<ClassifierPipeline>(model, options);
}

}  // namespace

TaskKind classification_task() {
  return {{"classification", "regression"}, create, Classifier::accepts, open};
}

}  // namespace levin::tasks
