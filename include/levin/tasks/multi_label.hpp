#pragma once

#include <span>
#include <vector>

#include "levin/tasks/inference.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct LabelSet {
  std::vector<int>
      labels;  ///< Those that reach their thresholds, the likeliest first, as indices into the head's.
  std::vector<double> scores;  ///< The probability of each label, by itself.
  bool truncated = false;
};

/// A fine-tuned model, which gives any number of labels for a text. Threads may share one.
class MultiLabelClassifier {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit MultiLabelClassifier(const models::SavedModel& model, InferenceOptions options = {});

  static bool accepts(const models::SavedModel& model);

  std::vector<LabelSet> operator()(std::span<const Text> texts) const;
  LabelSet operator()(const Text& text) const { return (*this)({&text, 1}).front(); }

  std::vector<Logits> logits(std::span<const Text> texts,
                             std::optional<TruncationSide> side = std::nullopt) const;

  /// It has a threshold for each label.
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

}  // namespace levin::tasks

#pragma GCC visibility pop
