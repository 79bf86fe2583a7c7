#include "tasks/classification/predict.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "tasks/tables/answers.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Cells;

void expect_classes_for(int top, const Classifier& classifier) {
  if (top > 0 && classifier.is_regression()) refuse("`top` ranks classes, and this model gives a value");
}

auto members_for(const Classifier& classifier, int top) {
  return [&classifier, top, labels = quoted_for_json(classifier.head().labels)](const Answer& answer) {
    if (classifier.is_regression()) return R"("value": )" + shown(answer.value);
    return fmt::format(R"("label": {}, "scores": {})", labels[answer.label],
                       scores_as_json(answer.scores, labels, top));
  };
}

TextRows open_to_predict(const Classifier& classifier, const fs::path& table, const TableFormat& format,
                         const PredictionLayout& layout) {
  expect_classes_for(layout.top, classifier);
  return rows_to_answer(table, format, classifier.head(), layout);
}

}  // namespace

void predict(const Classifier& classifier, const fs::path& table,
             const std::function<void(std::span<const Answer>)>& sink, const TableFormat& format) {
  TextRows rows = open_to_predict(classifier, table, format, {});
  answer_rows(classifier, rows,
              [&](const auto& /*batch*/, const std::vector<Answer>& answers) { sink(answers); });
}

void predict_as_json(const Classifier& classifier, const fs::path& table,
                     const std::function<void(std::string_view)>& sink, const TableFormat& format,
                     const PredictionLayout& layout) {
  TextRows rows = open_to_predict(classifier, table, format, layout);
  const Cells own = classifier.is_regression() ? Cells{"value"} : Cells{"label", "scores"};
  print_answers(classifier, rows, layout, own, members_for(classifier, layout.top), sink);
}

void predict_as_json(const Classifier& classifier, std::span<const Text> texts,
                     const std::function<void(std::string_view)>& sink, int top) {
  expect_classes_for(top, classifier);
  expect_trained_texts(texts, classifier.head());
  print_answers(classifier, texts, members_for(classifier, top), sink);
}

void write_predictions(const Classifier& classifier, const fs::path& table, const fs::path& output,
                       const TableFormat& format, const PredictionLayout& layout) {
  prepare_output(table, output);
  TextRows rows = open_to_predict(classifier, table, format, layout);
  const std::vector<std::string>& labels = classifier.head().labels;
  const int top = std::clamp(layout.top, 1, static_cast<int>(labels.size()));
  Cells own{"prediction", "score"};
  for (int rank = 2; rank <= top; ++rank)
    own.insert(own.end(), {fmt::format("prediction_{}", rank), fmt::format("score_{}", rank)});
  const auto cells_of = [&](const Answer& answer) {
    if (classifier.is_regression()) return Cells{shown(answer.value), ""};
    Cells cells;
    for (const int id : best_of(answer.scores, top))
      cells.insert(cells.end(), {labels[id], shown(answer.scores[id])});
    return cells;
  };
  write_answers(classifier, rows, layout, own, cells_of, output);
}

void write_submission(const Classifier& classifier, TextRows rows, const fs::path& file) {
  constexpr double kTopSimilarity = 5;  // The site refuses an STS-B score that is off the scale.
  make_folder(file.parent_path());
  AtomicFile output(file);
  output.write("index\tprediction\n");
  std::int64_t index = 0;
  answer_rows(classifier, rows, [&](const auto& /*batch*/, const std::vector<Answer>& answers) {
    for (const Answer& answer : answers) {
      const std::string prediction =
          classifier.is_regression() ? fmt::format("{:.3f}", std::clamp(answer.value, 0.0, kTopSimilarity))
                                     : classifier.head().labels[answer.label];
      output.write(fmt::format("{}\t{}\n", index++, prediction));
    }
  });
  output.commit();
}

}  // namespace levin::tasks
