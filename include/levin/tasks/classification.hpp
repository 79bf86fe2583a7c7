#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

namespace levin::tasks {
class ScopeDetector;
}

#pragma GCC visibility push(default)

/// One class or one value for a text.
namespace levin::tasks {

struct Answer {
  int label = 0;               ///< The likeliest class, as an index into the head's labels.
  std::vector<double> scores;  ///< The probability of each class. Empty for a regression.
  double value = 0;            ///< For a head with one output.
  bool truncated = false;

  std::optional<double> in_scope;  ///< With `CallOptions::abstain`. Below 0.5, the text fits no class.
  bool abstains = false;           ///< By `abstain` or `threshold`. `label` is still the likeliest class.
};

/// A fine-tuned model, which gives a class or a value for a text. Threads may share one.
class Classifier : public TextScorer {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit Classifier(const models::SavedModel& model, InferenceOptions options = {});

  /// Whether the model has a head that this class can run.
  static bool accepts(const models::SavedModel& model);

  std::vector<Answer> operator()(std::span<const Text> texts, const CallOptions& call = {}) const;
  Answer operator()(const Text& text) const { return (*this)({&text, 1}).front(); }

  bool is_regression() const { return head().labels.size() == 1; }

 private:
  std::shared_ptr<const ScopeDetector> detector_;
};

struct GlueTask {
  std::string name;              ///< "cola", "sst2", "mrpc", "stsb", "qqp", "mnli", "qnli", "rte" or "wnli".
  std::filesystem::path folder;  ///< Holds the task's original files, or the folders of several tasks.
  bool skip_bad_rows = false;
};

/// On the task's development set.
Evaluation evaluate(const Classifier& classifier, const GlueTask& task);

}  // namespace levin::tasks

#pragma GCC visibility pop
