#include "tasks/question_answering/scoring.hpp"

#include <algorithm>
#include <map>

#include "formats/cells.hpp"
#include "formats/utf8.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/driver/report_pictures.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/heads/label_counts.hpp"
#include "tasks/inference/answer_stream.hpp"
#include "tasks/question_answering/decoding.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::tasks {
namespace {

using Words = std::vector<std::string>;

// In lower case, and without articles and ASCII's punctuation.
Words compared_words(std::string_view answer) {
  constexpr std::string_view kPunctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  std::string lowered = formats::folded(answer);
  std::erase_if(lowered, [&](char c) { return kPunctuation.find(c) != kPunctuation.npos; });

  std::string spaced;
  std::string letters;
  const auto end_letters = [&] {
    spaced += letters == "a" || letters == "an" || letters == "the" ? " " : letters;
    letters.clear();
  };
  for (std::string_view rest = lowered; !rest.empty();) {
    const char32_t character = formats::take_character(rest);
    const bool is_letter = text::is_word_character(character);
    if (!is_letter) end_letters();
    formats::append_character(text::has_property(character, text::kWhiteSpace) ? ' ' : character,
                              is_letter ? letters : spaced);
  }
  end_letters();
  Words words = formats::split_plainly(spaced, ' ');
  std::erase(words, "");
  return words;
}

double shared_words(Words a, Words b) {
  std::ranges::sort(a);
  std::ranges::sort(b);
  Words shared;
  std::ranges::set_intersection(a, b, std::back_inserter(shared));
  return static_cast<double>(shared.size());
}

struct Match {
  bool is_exact = false;
  double f1 = 0;
};

Match match_of(const Question& question, const std::string& answer) {
  const Words given = compared_words(answer);
  Match best;
  bool has_answer = false;
  for (const std::string& right : question.answers) {
    const Words due = compared_words(right);
    if (due.empty()) continue;
    has_answer = true;
    const Hits hits{static_cast<double>(due.size()), static_cast<double>(given.size()),
                    shared_words(due, given)};
    best = {best.is_exact || due == given, std::max(best.f1, hits.f1())};
  }
  return has_answer ? best : Match{given.empty(), given.empty() ? 1.0 : 0.0};
}

const char* sort_of(const Question& question, const AnswerSpan& answer, const Match& match) {
  if (match.is_exact) return "right";
  if (question.answers.empty()) return "given, though there is none";
  if (answer.text.empty()) return "not given, though there is one";
  return match.f1 > 0 ? "too long or too short" : "from a wrong place";
}

}  // namespace

std::vector<AnswerSpan> answer_questions(const QuestionAnswerer& answerer,
                                         std::span<const Question> questions, const CallOptions& call,
                                         std::vector<std::string>& warnings) {
  std::vector<AnswerSpan> answers;
  warnings = answer_each(
      model_call(answerer, [&](std::span<const Text> texts) { return answerer(texts, call); }), questions,
      [](const Question& question) {
        return Text{question.text, *question.context};
      },
      [&](const Question& /*question*/, const AnswerSpan& answer) { answers.push_back(answer); });
  return answers;
}

std::vector<AnswerSpan> closest_sentences(std::span<const Question> questions) {
  std::vector<AnswerSpan> answers;
  for (const Question& question : questions) {
    const Words asked = compared_words(question.text);
    AnswerSpan& best = answers.emplace_back(AnswerSpan{.score = -1});
    for (const std::string& sentence : formats::split_plainly(*question.context, '.')) {
      if (const double shared = shared_words(asked, compared_words(sentence)); shared > best.score)
        best = {.text = sentence, .score = shared};
    }
  }
  return answers;
}

Evaluation score_answers(std::span<const Question> questions, std::span<const AnswerSpan> answers) {
  Evaluation evaluation{.examples = std::ssize(questions)};
  double exact = 0;
  std::vector<double> f1s;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const Match match = match_of(questions[i], answers[i].text);
    exact += match.is_exact ? 1 : 0;
    f1s.push_back(match.f1);
    evaluation.truncated += answers[i].truncated ? 1 : 0;
  }
  const auto count = static_cast<double>(questions.size());
  evaluation.estimate = mean_estimate("f1", f1s);
  evaluation.metrics = {{"exact_match", exact / count}, {"f1", evaluation.estimate->value}};
  return evaluation;
}

Grade grade_answer(const Question& question, const AnswerSpan& answer) {
  return {question.answers, answer.text, answer.text, Hits{1, 1, match_of(question, answer.text).f1}};
}

std::vector<ReportSection> answer_mistakes(std::span<const Question> questions,
                                           std::span<const AnswerSpan> answers) {
  constexpr std::int32_t kContext = 80;
  GravestRows wrong(
      {.title = "Confident mistakes",
       .text = "Answers that have no word in common with the labelled one. Some are right all the same.",
       .header = {"row", "question", "labelled", "found", "around that", "score"}});
  std::map<std::string, int> counts;
  ScoreBins bins;
  for (std::size_t i = 0; i < questions.size(); ++i) {
    const Question& question = questions[i];
    const AnswerSpan& answer = answers[i];
    const Match match = match_of(question, answer.text);
    ++counts[sort_of(question, answer, match)];
    bins.add(answer.score, match.f1 == 1);
    if (match.f1 > 0) continue;
    const Span around = answer.text.empty() ? Span() : Span{answer.start - kContext, answer.end + kContext};
    wrong.add(answer.score,
              {std::to_string(question.line), shortened(question.text),
               question.answers.empty() ? "" : shortened(question.answers.front()), shortened(answer.text),
               shortened(CodePoints(*question.context)[around]), figure(answer.score)});
  }
  ReportSection sorts{.title = "Sorts of answer", .header = {"answer", "questions", "share"}};
  for (const auto& [sort, count] : counts)
    sorts.rows.push_back(
        {sort, std::to_string(count), percent(count / static_cast<double>(questions.size()))});
  ReportSection calibration = bins.section("answer", "answers");
  calibration.text += " An answer is right if it has just the labelled words.";
  return {calibration, sorts, wrong.section()};
}

void WindowF1::update(std::span<const Array> arrays) {
  const std::span positions = arrays[0].values<std::int32_t>();
  for (std::size_t first = 0, end = 1; first < positions.size(); first = end++) {
    while (end < positions.size() && positions[end] > 0) ++end;
    add(arrays[1].values<float>().subspan(2 * first, 2 * (end - first)),
        arrays[2].values<float>().subspan(2 * first, 2 * (end - first)),
        arrays[3].values<bool>().subspan(first, end - first));
  }
}

void WindowF1::add(std::span<const float> logits, std::span<const float> is_end,
                   std::span<const bool> in_context) {
  TokenSpan due;
  for (std::int32_t position = 0; position < std::ssize(in_context); ++position) {
    const std::span flags = is_end.subspan(2 * static_cast<std::size_t>(position));
    if (flags[0] > 0) due.first = position;
    if (flags[1] > 0) due.last = position;
  }
  const bool has_answer = in_context[due.first];
  if (!has_answer && !allows_no_answer_) return;
  ++windows_;
  const auto offset = static_cast<std::int32_t>(std::ranges::find(in_context, true) - in_context.begin());
  const auto count = static_cast<std::int32_t>(std::ranges::count(in_context, true));
  const WindowAnswers answers = likeliest_spans(logits, offset, count, answer_length_, 1);
  const TokenSpan& best = answers.spans.front();
  const bool abstains = allows_no_answer_ && answers.no_answer > best.score;
  if (!has_answer || abstains) {
    total_ += has_answer != abstains ? 1 : 0;
    return;
  }
  const double shared = std::min(due.last, best.last) - std::max(due.first, best.first) + 1;
  total_ += Hits{due.last - due.first + 1.0, best.last - best.first + 1.0, std::max(shared, 0.0)}.f1();
}

}  // namespace levin::tasks
