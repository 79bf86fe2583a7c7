#pragma once

#include <span>

#include "levin/report.hpp"
#include "levin/tasks/question_answering.hpp"
#include "tasks/inference/grading.hpp"
#include "tasks/question_answering/question_file.hpp"

namespace levin::tasks {

/// Adds the warnings on the texts.
std::vector<AnswerSpan> answer_questions(const QuestionAnswerer& answerer,
                                         std::span<const Question> questions, const CallOptions& call,
                                         std::vector<std::string>& warnings);

/// The baseline: the context's sentence that shares most words with the question.
std::vector<AnswerSpan> closest_sentences(std::span<const Question> questions);

/// "exact_match" and "f1", as SQuAD's script has them but from 0 to 1.
Evaluation score_answers(std::span<const Question> questions, std::span<const AnswerSpan> answers);

/// For comparing two models.
Grade grade_answer(const Question& question, const AnswerSpan& answer);

/// How many answers there are of each sort, and the most confident wrong ones.
std::vector<ReportSection> answer_mistakes(std::span<const Question> questions,
                                           std::span<const AnswerSpan> answers);

/// "window_f1" during training: the share of tokens that a window's best span has in common with its answer.
/// It takes the positions, the logits and the flags of the ends, and which tokens are of the context.
class WindowF1 final : public Metric {
 public:
  WindowF1(int answer_length, bool allows_no_answer)
      : answer_length_(answer_length), allows_no_answer_(allows_no_answer) {}

  void update(std::span<const Array> arrays) override;
  MetricValues compute() const override { return {{"window_f1", windows_ > 0 ? total_ / windows_ : 0}}; }

 private:
  void add(std::span<const float> logits, std::span<const float> is_end, std::span<const bool> in_context);

  int answer_length_;
  bool allows_no_answer_;
  double total_ = 0;
  double windows_ = 0;
};

}  // namespace levin::tasks
