#include "tasks/classification/diagnosis.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "tasks/classification/word_baseline.hpp"
#include "tasks/heads/metrics.hpp"

namespace levin::tasks {
namespace {

double best_guess(const TaskData& data) {
  if (data.is_regression()) {
    double mean = 0;
    for (const LabelledText& row : data.train) mean += row.target / static_cast<double>(data.train.size());
    return mean;
  }
  const std::vector<std::int64_t> sizes = data.class_sizes();
  return static_cast<double>(std::ranges::max_element(sizes) - sizes.begin());
}

double error_of(const TaskData& data, double guess, double target) {
  if (data.is_regression()) return (guess - target) * (guess - target);
  return guess == target ? 0 : 1;
}

double accuracy_of(LabelledTexts rows, std::span<const int> classes) {
  double right = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) right += classes[i] == rows[i].target ? 1 : 0;
  return right / static_cast<double>(rows.size());
}

std::vector<LabelledText> rows_at(LabelledTexts rows, std::span<const std::size_t> indices) {
  std::vector<LabelledText> some;
  some.reserve(indices.size());
  for (const std::size_t index : indices) some.push_back(rows[index]);
  return some;
}

std::vector<int> classes_by_words(const TaskData& data, std::span<const Fold> folds,
                                  const std::stop_token& stop) {
  if (folds.empty()) return classify_by_words(data.train, data.validation, stop);
  std::vector<int> classes(data.train.size());
  for (const Fold& fold : folds) {
    const std::vector<int> given =
        classify_by_words(rows_at(data.train, fold.train), rows_at(data.train, fold.judged), stop);
    for (std::size_t i = 0; i < given.size(); ++i) classes[fold.judged[i]] = given[i];
  }
  return classes;
}

}  // namespace

Baseline baseline_of(const TaskData& data, std::span<const Fold> folds, const std::stop_token& stop) {
  const double guess = best_guess(data);
  double error = 0;
  for (const LabelledText& row : data.validation) error += error_of(data, guess, row.target);
  error /= static_cast<double>(data.validation.size());
  if (data.is_regression()) return {.value = guess, .loss = error};
  return {.label = data.head.labels[static_cast<int>(guess)],
          .accuracy = 1 - error,
          .word_accuracy = accuracy_of(data.validation, classes_by_words(data, folds, stop))};
}

// A paired test at 5%, on one side. For classes it is McNemar's.
bool beats_baseline(const TaskData& data, std::span<const Outcome> outcomes) {
  constexpr double kDeviations = 1.64;
  const double guess = best_guess(data);
  double gain = 0;
  double squares = 0;
  double total_error = 0;
  for (std::size_t i = 0; i < outcomes.size(); ++i) {
    const double target = data.validation[i].target;
    const double error = error_of(data, outcomes[i].prediction, target);
    const double difference = error_of(data, guess, target) - error;
    gain += difference;
    squares += difference * difference;
    total_error += error;
  }
  // With so few rows that no model could pass the test, one without a mistake does.
  return gain > kDeviations * std::sqrt(squares) || (gain > 0 && total_error == 0);
}

std::vector<std::string> unpredicted_classes(
    const TaskData& data, std::span<const Outcome> outcomes,
    const std::function<std::vector<Answer>(std::span<const Text>)>& classify) {
  constexpr int kRowsToTell = 5;
  if (data.is_regression()) return {};
  std::vector<bool> predicted(data.outputs());
  std::vector<int> chances(data.outputs());
  for (const Outcome& outcome : outcomes) predicted[static_cast<int>(outcome.prediction)] = true;
  for (const LabelledText& row : data.validation) ++chances[static_cast<int>(row.target)];

  std::vector<Text> texts;
  for (const LabelledText& row : data.train) {
    const auto id = static_cast<int>(row.target);
    if (!predicted[id] && chances[id]++ < kRowsToTell) texts.push_back(row.text);
  }
  if (!texts.empty()) {
    for (const Answer& answer : classify(texts)) predicted[answer.label] = true;
  }
  std::vector<std::string> names;
  for (int id = 0; id < data.outputs(); ++id) {
    if (!predicted[id] && chances[id] > 0) names.push_back(data.head.labels[id]);
  }
  return names;
}

std::string baseline_warning(const TaskData& data) {
  return fmt::format(
      "on {} validation row{}, the model is not clearly better than always guessing the {}. Check that "
      "the columns of the text (`text_columns`) and the label (`label_column`) are the right ones, then add "
      "rows or "
      "try another encoder (`model`)",
      data.validation.size(), data.validation.size() == 1 ? "" : "s",
      data.is_regression() ? "mean" : "commonest class");
}

std::string unpredicted_warning(const std::vector<std::string>& classes) {
  return fmt::format("the model never predicts {}. Add rows for {}, or merge {} into a similar class",
                     quoted_list(classes), classes.size() == 1 ? "it" : "them",
                     classes.size() == 1 ? "it" : "each");
}

std::vector<std::string> cosine_warnings(const TaskData& data, const Embedder& embedder, double spearman) {
  constexpr std::size_t kEnoughRows = 1000;
  std::vector<Text> texts;  // The two of each pair, in turn.
  std::vector<float> targets;
  for (std::size_t i = 0; i < data.validation.size(); i += data.validation.size() / kEnoughRows + 1) {
    const auto& [text, target, line] = data.validation[i];
    texts.insert(texts.end(), {{text.first}, {text.second.value_or("")}});
    targets.push_back(static_cast<float>(target));
  }
  const std::vector<TextVector> vectors = embedder(texts);
  Correlation correlation;
  for (std::size_t i = 0; i < targets.size(); ++i)
    correlation.add(targets[i], static_cast<float>(
                                    embedder.similarity(vectors[2 * i].values, vectors[2 * i + 1].values)));
  const double plain = correlation.compute().at("spearman");
  if (plain <= spearman) return {};
  return {fmt::format(
      "with no training, the cosine of the two texts' vectors has a Spearman's correlation of {:.3f}, "
      "against this model's {:.3f}. Try `task = embedding`, which starts from that",
      plain, spearman)};
}

}  // namespace levin::tasks
