#include "tasks/distillation/word_rows.hpp"

#include "levin/tasks/windows.hpp"
#include "tasks/spans/code_points.hpp"

namespace levin::tasks {
namespace {

Words words_in(std::string_view text, const Tokenizer& tokenizer) {
  const std::vector<Token> tokens = tokenizer.encode_with_offsets(text);
  const CodePoints points(text);
  Words words;
  for (std::int32_t end = 0; const Word& word : words_of(tokens, tokenizer, text)) {
    // The first word needs a space wherever else it is put, if its script has spaces.
    const bool needs_space = words.empty() && !stands_alone(points.at(word.start));
    words.push_back({needs_space ? " " : points[{end, word.start}], points[{word.start, word.end}],
                     tokens[word.first_token].id, word.end_token - word.first_token});
    end = word.end;
  }
  return words;
}

std::string joined(const Words& words) {
  std::string text;
  for (const TextWord& word : words) text.append(text.empty() ? "" : word.space).append(word.letters);
  return text;
}

}  // namespace

std::int64_t tokens_in(const Words& words) {
  std::int64_t tokens = 0;
  for (const TextWord& word : words) tokens += word.tokens;
  return tokens;
}

Text WordRow::text() const { return {joined(first), second ? std::optional(joined(*second)) : std::nullopt}; }

WordRow word_row(const Text& text, const Tokenizer& tokenizer) {
  return {words_in(text.first, tokenizer),
          text.second ? std::optional(words_in(*text.second, tokenizer)) : std::nullopt};
}

}  // namespace levin::tasks
