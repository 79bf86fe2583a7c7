#include "tasks/classification/grade.hpp"

#include "tasks/classification/class_table.hpp"
#include "tasks/inference/grading.hpp"

namespace levin::tasks {
namespace {

Grade grade_of(const LabelledText& row, const Answer& answer, const std::vector<std::string>& labels) {
  if (labels.size() == 1) {
    const JsonValue value = JsonValue::score(answer.value);
    return {row.target, value, value.text()};
  }
  const auto truth = static_cast<int>(row.target);
  return {labels[truth], labels[answer.label], label_key(labels[answer.label]),
          Hits{1, 1, truth == answer.label ? 1.0 : 0.0}};
}

}  // namespace

void grade_classes(const Pipeline& pipeline, Grading& grading) {
  const auto& classifier = static_cast<const Classifier&>(pipeline.model());
  expect_trained_columns(grading.source.format, classifier.head());
  const auto read = [&](const Source& source, Reading& reading) {
    return read_class_table(source, classifier.is_regression(), reading);
  };
  grading.run(classifier.is_regression() ? "spearman" : "accuracy", read, [&](LabelledTexts rows) {
    std::vector<Grade> grades;
    const auto add = [&](const LabelledText& row, const Answer& answer) {
      grades.push_back(grade_of(row, answer, grading.source.trained.labels));
    };
    warn(classifier.options(), answer_each(classifier, rows, std::mem_fn(&LabelledText::text), add));
    return grades;
  });
}

}  // namespace levin::tasks
