#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "levin/data.hpp"
#include "levin/tokenizer.hpp"

#pragma GCC visibility push(default)

/// For tasks whose answers are parts of a text. Both functions take `Tokenizer::encode_with_offsets`.
namespace levin::tasks {

/// A model's input for `count` of a text's tokens, from `first` on.
struct Window {
  Example example;
  std::int32_t first = 0;
  std::int32_t count = 0;
  std::int32_t offset = 0;  ///< The position of that token in the example.
};

struct WindowOptions {
  int length = 0;   ///< The most tokens in an example, with the special ones and the question.
  int overlap = 0;  ///< Tokens that two windows share. It is cut to half of what one holds of the text.
  /// Ids that stand first in each window, which is then a pair.
  std::optional<std::span<const std::int32_t>> question;
};

/// Covers all of `tokens`. There is no window for none. Throws `InputError` if the length leaves them no
/// room.
std::vector<Window> windows_over(std::span<const Token> tokens, const Tokenizer& tokenizer,
                                 const WindowOptions& options);

/// The tokens [first_token, end_token), which spell the code points [start, end).
struct Word {
  std::int32_t first_token, end_token;
  std::int32_t start, end;
};

/// Words hold no white space, and a punctuation mark is a word. So is each token in a script that does not
/// set its words apart, such as Chinese, Japanese or Thai.
std::vector<Word> words_of(std::span<const Token> tokens, const Tokenizer& tokenizer, std::string_view text);

}  // namespace levin::tasks

#pragma GCC visibility pop
