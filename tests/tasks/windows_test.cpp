#include "levin/tasks/windows.hpp"

#include <gmock/gmock.h>

#include "support/draws.hpp"
#include "tasks/spans/code_points.hpp"

namespace levin::tasks {
namespace {

Tokenizer tokenizer() {
  return Tokenizer(Vocabulary(
      {"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "a", "##a", "cafe", "##s", ",", "ト", "##ヨ", "##は"}));
}

TEST(Windows, CoverEveryTokenAndFitTheirLength) {
  const std::vector<std::int32_t> question{7, 9};
  for (int seed = 0; seed < 200; ++seed) {
    testing::Draws draws(seed);
    std::vector<Token> tokens(draws.below(60));
    for (Token& token : tokens) token.id = 5 + draws.below(8);
    WindowOptions options{.length = 6 + draws.below(20), .overlap = draws.below(20)};
    if (seed % 2 == 0) options.question = question;
    std::int32_t covered = 0;
    for (const Window& window : windows_over(tokens, tokenizer(), options)) {
      const std::span ids = window.example.tokens.at("input_ids").values<std::int32_t>();
      EXPECT_LE(std::ssize(ids), options.length);
      EXPECT_LE(window.first, covered);
      EXPECT_GT(window.first + window.count, covered);
      for (int i = 0; i < window.count; ++i) EXPECT_EQ(ids[window.offset + i], tokens[window.first + i].id);
      covered = window.first + window.count;
    }
    EXPECT_EQ(covered, std::ssize(tokens));
  }
}

TEST(Words, AreSpelledAsInTheTextAfterEmojiAndAccents) {
  const std::string text = "😀 Cafe\u0301s,aaa  トヨは";
  std::vector<std::string> words;
  for (const Word& word : words_of(tokenizer().encode_with_offsets(text), tokenizer(), text))
    words.emplace_back(CodePoints(text)[{word.start, word.end}]);
  EXPECT_THAT(words, ::testing::ElementsAre("😀", "Cafe\u0301s", ",", "aaa", "ト", "ヨ", "は"));
}

}  // namespace
}  // namespace levin::tasks
