#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

#pragma GCC visibility push(default)

/// One class or one value for a text.
namespace levin::tasks {

struct Answer {
  int label = 0;               ///< The likeliest class, as an index into the head's labels.
  std::vector<double> scores;  ///< The probability of each class. Empty for a regression.
  double value = 0;            ///< For a regression.
  bool truncated = false;
};

/// A fine-tuned model, which gives a class or a value for a text. Threads may share one.
class Classifier {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit Classifier(const models::SavedModel& model, InferenceOptions options = {});

  /// Whether the model has a head that this class can run.
  static bool accepts(const models::SavedModel& model);

  std::vector<Answer> operator()(std::span<const Text> texts) const;
  Answer operator()(const Text& text) const { return (*this)({&text, 1}).front(); }

  std::vector<Logits> logits(std::span<const Text> texts,
                             std::optional<TruncationSide> side = std::nullopt) const;

  bool is_regression() const { return head_.labels.size() == 1; }
  const models::HeadInfo& head() const { return head_; }
  const Tokenizer& tokenizer() const { return tokenizer_; }
  const InferenceOptions& options() const { return options_; }
  const RunInfo& info() const { return predictor_.info(); }

 private:
  models::HeadInfo head_;
  InferenceOptions options_;
  Tokenizer tokenizer_;
  Predictor predictor_;
};

struct GlueTask {
  std::string name;              ///< "cola", "sst2", "mrpc", "stsb", "qqp", "mnli", "qnli", "rte" or "wnli".
  std::filesystem::path folder;  ///< Holds the task's original files, or the folders of several tasks.
  bool skip_bad_rows = false;
};

/// Streams the rows of the files through the classifier.
Evaluation evaluate(const Classifier& classifier, std::span<const std::filesystem::path> tables,
                    const TableFormat& format = {});

/// On the task's development set.
Evaluation evaluate(const Classifier& classifier, const GlueTask& task);

/// Streams an answer for each row to `sink`, in order, a batch at a time. It does not wait for more input
/// to fill a batch. A `.txt` file or standard input ("-") without a header holds one text a line.
void predict(const Classifier& classifier, const std::filesystem::path& table,
             const std::function<void(std::span<const Answer>)>& sink, const TableFormat& format = {});

/// Writes the rows as CSV, with the columns "prediction" and "score" added; then "prediction_2", and so on.
void write_predictions(const Classifier& classifier, const std::filesystem::path& table,
                       const std::filesystem::path& output, const TableFormat& format = {},
                       const PredictionLayout& layout = {});

}  // namespace levin::tasks

#pragma GCC visibility pop
