#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "tasks/spans/token_model.hpp"

/// From a question to windows, and from their logits to spans. The sizes are those of transformers' pipeline.
namespace levin::tasks {

inline constexpr int kUsualWindow = 384;
inline constexpr int kUsualAnswerLength = 15;

struct WindowedQuestion {
  WindowedText context;
  bool truncated = false;  ///< The question may take half of a window.
};

WindowedQuestion windows_of(const std::string& question, const std::string& context,
                            const Tokenizer& tokenizer, int sequence_length);

/// The tokens from `first` to `last`, by their positions in a window.
struct TokenSpan {
  std::int32_t first = 0;
  std::int32_t last = 0;
  double score = 0;
};

struct WindowAnswers {
  std::vector<TokenSpan> spans;  ///< The likeliest first.
  double no_answer = 0;          ///< The score of the window's first token, which stands for that.
};

/// `logits` are [length, 2], of a start and of an end. The context has the positions [offset, offset +
/// count).
WindowAnswers likeliest_spans(std::span<const float> logits, std::int32_t offset, std::int32_t count,
                              int answer_length, std::size_t most);

}  // namespace levin::tasks
