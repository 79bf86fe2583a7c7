#include <algorithm>
#include <map>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "levin/tasks/question_answering.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/question_answering/decoding.hpp"
#include "tasks/spans/code_points.hpp"

namespace levin::tasks {
namespace {

constexpr std::size_t kSpansOfAWindow = 12;

models::HeadInfo head_of(const models::SavedModel& model) {
  if (!QuestionAnswerer::accepts(model))
    refuse("the model has no head that finds answers; `task = question-answering` trains one");
  models::HeadInfo head = model.head;
  if (head.answer_length < 1) head.answer_length = kUsualAnswerLength;
  return with_length(std::move(head), kUsualWindow, model);
}

/// The spans of one question's windows. Each is widened to whole words, and those that then spell the same
/// are one.
class Candidates {
 public:
  Candidates(const std::string& context, const WindowedText& text) : context_(context), words_(text.words) {}

  void add(const Window& window, const WindowAnswers& answers) {
    no_answer_ = std::min(no_answer_, answers.no_answer);
    for (const auto& [first, last, score] : answers.spans) {
      const auto from =
          std::ranges::upper_bound(words_, first - window.offset + window.first, {}, &Word::end_token);
      const auto to =
          std::ranges::upper_bound(words_, last - window.offset + window.first, {}, &Word::first_token);
      if (from >= to) continue;  // white space alone
      const Span span{from->start, std::prev(to)->end};
      const std::string_view text = context_[span];
      const auto [entry, is_new] = by_text_.try_emplace(formats::folded(text), spans_.size());
      if (is_new) spans_.push_back({std::string(text), span.start, span.end});
      spans_[entry->second].score += score;
    }
  }

  AnswerSpan best(bool allows_none) const {
    const auto best = std::ranges::max_element(spans_, {}, &AnswerSpan::score);
    if (best == spans_.end() || (allows_none && no_answer_ > best->score)) return {.score = no_answer_};
    return *best;
  }

 private:
  CodePoints context_;
  std::span<const Word> words_;
  std::vector<AnswerSpan> spans_;
  std::map<std::string, std::size_t> by_text_;
  double no_answer_ = 1;  // One window that has the answer is enough.
};

}  // namespace

bool QuestionAnswerer::accepts(const models::SavedModel& model) {
  return model.head.architecture.ends_with(models::kQuestionAnswering);
}

QuestionAnswerer::QuestionAnswerer(const models::SavedModel& model, InferenceOptions options)
    : TextModel(model, head_of(model), std::move(options), [&](const models::HeadInfo& /*head*/) {
        return TokenModel::load(model, family_of(model.config).names.span_classifier, 2);
      }) {}

std::vector<AnswerSpan> QuestionAnswerer::operator()(std::span<const Text> questions,
                                                     const CallOptions& call) const {
  std::vector<WindowedText> contexts;
  std::vector<Candidates> candidates;
  std::vector<bool> truncated;
  contexts.reserve(questions.size());
  for (const auto& [question, context] : questions) {
    if (!context) refuse("a question needs its context, as the second text of a pair");
    WindowedQuestion windowed = windows_of(question, *context, tokenizer(), options().sequence_length);
    candidates.emplace_back(*context, contexts.emplace_back(std::move(windowed.context)));
    truncated.push_back(windowed.truncated);
  }
  run_windows(predictor(), options(), contexts, call,
              [&](std::size_t question, const Window& window, std::span<const float> logits) {
                candidates[question].add(window, likeliest_spans(logits, window.offset, window.count,
                                                                 head().answer_length, kSpansOfAWindow));
              });
  std::vector<AnswerSpan> answers;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    answers.push_back(candidates[i].best(call.allow_no_answer.value_or(head().allows_no_answer)));
    answers.back().truncated = truncated[i];
  }
  return answers;
}

}  // namespace levin::tasks
