#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

struct AnswerSpan {
  std::string text;        ///< Empty if there is no answer.
  std::int32_t start = 0;  ///< [start, end) counts code points in the context as it was given.
  std::int32_t end = 0;
  /// The probability of its first token times that of its last, summed over the likely spans that spell it.
  /// Windows that overlap can take that above 1.
  double score = 0;
  bool truncated = false;  ///< Of the question. A context never is.
};

/// A fine-tuned model, which finds a question's answer in a context of any length. Threads may share one.
class QuestionAnswerer : public TextModel {
 public:
  /// Throws `InputError` if the model has another kind of head, or none.
  explicit QuestionAnswerer(const models::SavedModel& model, InferenceOptions options = {});

  static bool accepts(const models::SavedModel& model);

  /// Each is a pair: the question, and then its context.
  std::vector<AnswerSpan> operator()(std::span<const Text> questions, const CallOptions& call = {}) const;
  AnswerSpan operator()(const Text& question) const { return (*this)({&question, 1}).front(); }

  bool reads_windows() const override { return true; }
};

}  // namespace levin::tasks

#pragma GCC visibility pop
