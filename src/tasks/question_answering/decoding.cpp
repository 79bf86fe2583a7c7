#include "tasks/question_answering/decoding.hpp"

#include <algorithm>

#include "tasks/inference/scores.hpp"

namespace levin::tasks {

WindowedQuestion windows_of(const std::string& question, const std::string& context,
                            const Tokenizer& tokenizer, int sequence_length) {
  constexpr int kUsualOverlap = 128;
  const std::vector<std::int32_t> ids = tokenizer.encode(question);
  const std::span kept = std::span(ids).first(std::min<std::size_t>(ids.size(), (sequence_length - 4) / 2));
  return {{context, tokenizer, {sequence_length, kUsualOverlap, kept}}, kept.size() < ids.size()};
}

WindowAnswers likeliest_spans(std::span<const float> logits, std::int32_t offset, std::int32_t count,
                              int answer_length, std::size_t most) {
  // Over the first token, and then those of the context.
  const auto softmax = [&](std::size_t side) {
    std::vector<float> values{logits[side]};
    for (std::size_t position = offset; position < offset + static_cast<std::size_t>(count); ++position)
      values.push_back(logits[2 * position + side]);
    return scores_of(values, ScoreFunction::softmax);
  };
  const std::vector<double> starts = softmax(0);
  const std::vector<double> ends = softmax(1);
  WindowAnswers answers{.no_answer = starts[0] * ends[0]};
  for (std::int32_t first = 0; first < count; ++first) {
    for (std::int32_t last = first; last < count && last - first < answer_length; ++last) {
      const TokenSpan span{offset + first, offset + last, starts[first + 1] * ends[last + 1]};
      std::vector<TokenSpan>& best = answers.spans;
      if (best.size() == most && span.score <= best.back().score) continue;
      best.insert(std::ranges::upper_bound(best, span.score, std::greater(), &TokenSpan::score), span);
      if (best.size() > most) best.pop_back();
    }
  }
  return answers;
}

}  // namespace levin::tasks
