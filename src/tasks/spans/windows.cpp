#include "levin/tasks/windows.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "levin/models/encoder.hpp"
#include "tasks/spans/code_points.hpp"
#include "text/pipeline/unicode.hpp"

namespace levin::tasks {
namespace {

// Whether a token at `start` that its tokenizer takes for a continuation begins a word all the same.
bool breaks_word(const CodePoints& text, const Word& word, std::int32_t start, bool is_word_piece) {
  if (start < word.end) return false;  // another byte of the same character
  const char32_t before = text.at(word.end - 1);
  const char32_t first = text.at(start);
  if (stands_alone(before) || stands_alone(first)) return true;
  if (is_word_piece) return false;
  return text::has_property(text.at(start - 1), text::kWhiteSpace) || !text::is_word_character(before) ||
         !text::is_word_character(first);
}

}  // namespace

std::vector<Window> windows_over(std::span<const Token> tokens, const Tokenizer& tokenizer,
                                 const WindowOptions& options) {
  const auto input_of = [&](std::span<const std::int32_t> ids) {
    return options.question ? tokenizer.model_input(*options.question, ids) : tokenizer.model_input(ids);
  };
  constexpr std::int32_t kNoId = -1;
  const std::vector<std::int32_t> frame = input_of({&kNoId, 1}).ids;
  const auto offset = static_cast<std::int32_t>(std::ranges::find(frame, kNoId) - frame.begin());
  const auto room = static_cast<std::int32_t>(options.length - (std::ssize(frame) - 1));
  if (room < 1) refuse("a window of {} tokens (`sequence_length`) has no room for the text", options.length);
  const std::int32_t overlap = std::clamp(options.overlap, 0, room / 2);

  std::vector<std::int32_t> ids;
  for (const Token& token : tokens) ids.push_back(token.id);
  const auto size = static_cast<std::int32_t>(ids.size());
  std::vector<Window> windows;
  for (std::int32_t first = 0, end = 0; end < size; first = end - overlap) {
    end = std::min(first + room, size);
    windows.push_back({models::make_example(input_of(std::span(ids).subspan(first, end - first))), first,
                       end - first, offset});
  }
  return windows;
}

std::vector<Word> words_of(std::span<const Token> tokens, const Tokenizer& tokenizer, std::string_view text) {
  const CodePoints points(text);
  std::vector<Word> words;
  bool follows_space_mark = false;
  for (std::int32_t index = 0; index < std::ssize(tokens); ++index) {
    const Token& token = tokens[index];
    const Span span = points.trimmed({token.start, token.end});
    const bool continues = tokenizer.continues_word(token.id);
    // A token of the space alone is the first of the word after it.
    const bool has_mark = std::exchange(follows_space_mark, span.empty() && !continues) && continues;
    if (span.empty()) continue;
    const bool is_word_piece = tokenizer.vocabulary().token(token.id).starts_with("##");
    const bool starts = words.empty() || (span.start >= words.back().end && (!continues || has_mark)) ||
                        breaks_word(points, words.back(), span.start, is_word_piece);
    if (starts) words.push_back({has_mark ? index - 1 : index, index, span.start, span.end});
    words.back().end_token = index + 1;
    words.back().end = std::max(words.back().end, span.end);
  }
  return words;
}

}  // namespace levin::tasks
