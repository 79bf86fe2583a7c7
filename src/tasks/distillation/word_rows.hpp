#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "levin/tasks/inference.hpp"

/// Texts as lists of words, in any script. They refer to the texts.
namespace levin::tasks {

struct TextWord {
  std::string_view space;  ///< What stands before it.
  std::string_view letters;
  std::int32_t first_id = 0;
  std::int32_t tokens = 0;
};

using Words = std::vector<TextWord>;

std::int64_t tokens_in(const Words& words);

struct WordRow {
  Words first;
  std::optional<Words> second;

  std::int64_t tokens() const { return tokens_in(first) + (second ? tokens_in(*second) : 0); }
  Text text() const;
};

WordRow word_row(const Text& text, const Tokenizer& tokenizer);

}  // namespace levin::tasks
