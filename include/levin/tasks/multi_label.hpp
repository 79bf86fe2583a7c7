#pragma once

#include <span>
#include <vector>

#include "levin/tasks/inference.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct LabelSet {
  /// Those that reach their thresholds, the likeliest first, as indices into the head's.
  std::vector<int> labels;
  std::vector<double> scores;  ///< The probability of each label, by itself.
  bool truncated = false;
};

/// A fine-tuned model, which gives any number of labels for a text. Its `head` has a threshold for each.
/// Threads may share one.
class MultiLabelClassifier : public TextScorer {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit MultiLabelClassifier(const models::SavedModel& model, InferenceOptions options = {});

  static bool accepts(const models::SavedModel& model);

  std::vector<LabelSet> operator()(std::span<const Text> texts, const CallOptions& call = {}) const;
  LabelSet operator()(const Text& text) const { return (*this)({&text, 1}).front(); }
};

}  // namespace levin::tasks

#pragma GCC visibility pop
