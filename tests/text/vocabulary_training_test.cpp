#include <gmock/gmock.h>

#include <map>

#include "core/random.hpp"
#include "levin/corpus.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "text/pair_merger.hpp"

namespace levin {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;
using ::testing::Not;
using Pair = text::PairMerger::Pair;

std::vector<std::string> train(std::string_view text, const VocabularyOptions& options) {
  const testing::TempDir folder;
  const Vocabulary vocabulary = train_vocabulary({.paths = {folder.write("text", text)}}, options);
  return {vocabulary.tokens().begin(), vocabulary.tokens().end()};
}

TEST(VocabularyTraining, GivesReservedTokensThenLettersThenMergesByFrequency) {
  EXPECT_THAT(train("Low low lot, so", {.size = 18, .reserved_tokens = {"<s>", "[UNK]"}}),
              ElementsAre("<s>", "[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", ",", "l", "o", "s", "t", "w",
                          "##o", "##t", "##w", "lo", "low", "so"));
}

TEST(VocabularyTraining, KeepsCapitalsIfCasedAndEndsWhenEveryWordIsWhole) {
  const auto tokens = train("Éa Éa ea", {.size = 1000, .tokenizer = {.cased = true}});
  EXPECT_THAT(std::span(tokens).subspan(5), ElementsAre("a", "e", "É", "##a", "Éa", "ea"));
}

TEST(VocabularyTraining, RareLettersYieldWhenThereIsNoRoom) {
  std::string text = "q ";
  for (int word = 0; word < 1500; ++word) text += "ab ";
  EXPECT_THAT(train(text, {.size = 8}), Not(Contains("q")));
  EXPECT_THAT(train(text, {.size = 10}), Contains("q"));
}

TEST(VocabularyTraining, TiedCountsGiveTheSameResultOnAnyThreadsAndFileOrder) {
  const testing::TempDir folder;
  std::vector<std::string> files;
  for (char first = 'a'; first <= 'j'; ++first) {
    std::string words;
    for (char second = 'a'; second <= 'j'; ++second) {
      for (char third = 'a'; third <= 'j'; ++third) words += {first, second, third, ' '};
    }
    files.push_back(folder.write(std::string(1, first), words));
  }
  const Vocabulary expected = train_vocabulary({.paths = files, .threads = 1}, {.size = 300});
  ASSERT_EQ(expected.size(), 300);
  for (const int threads : {1, 2, 7}) {
    std::ranges::reverse(files);
    EXPECT_EQ(train_vocabulary({.paths = files, .threads = threads}, {.size = 300}).fingerprint(),
              expected.fingerprint());
  }
}

TEST(VocabularyTraining, RefusesWhatCannotBeDone) {
  const auto refusal = [](std::string_view text, const VocabularyOptions& options) {
    return error_from<InputError>([&] { train(text, options); });
  };
  EXPECT_THAT(refusal("abc", {.size = 6}), HasSubstr("need a size of 10"));
  EXPECT_THAT(refusal("abc", {.reserved_tokens = {"x", "x"}}), HasSubstr("listed twice"));
  EXPECT_THAT(refusal("abc", {.reserved_tokens = {"x y"}}), HasSubstr("white space"));
  EXPECT_THAT(refusal("\n", {}), HasSubstr("the input is empty"));
}

std::optional<Pair> best_by_counting(const std::vector<std::vector<std::int32_t>>& words) {
  std::map<Pair, std::size_t> counts;
  for (std::size_t word = 0; word < words.size(); ++word) {
    for (std::size_t i = 1; i < words[word].size(); ++i)
      counts[{words[word][i - 1], words[word][i]}] += word + 1;
  }
  if (counts.empty()) return std::nullopt;
  return std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
}

TEST(PairMerger, ChoosesAsCountingAfreshWould) {
  std::vector<std::vector<std::int32_t>> words(60);
  text::PairMerger merger;
  for (std::uint32_t word = 0; word < words.size(); ++word) {
    for (std::uint32_t i = 0; i <= word % 12; ++i)
      words[word].push_back(static_cast<std::int32_t>(random::draw(word, i) % 3));
    merger.add_word(words[word], word + 1);
  }
  std::int32_t symbol = 3;
  for (; const auto best = best_by_counting(words); ++symbol) {
    ASSERT_EQ(merger.best_pair(), best) << symbol;
    merger.merge(*best, symbol);
    for (auto& word : words) {
      for (std::ptrdiff_t i = 1; i < std::ssize(word); ++i) {
        if (Pair{word[i - 1], word[i]} != *best) continue;
        word[i - 1] = symbol;
        word.erase(word.begin() + i);
      }
    }
  }
  EXPECT_GT(symbol, 50);
  EXPECT_EQ(merger.best_pair(), std::nullopt);
}

}  // namespace
}  // namespace levin
