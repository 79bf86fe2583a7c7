#include "tasks/inference/text_windows.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "support/draws.hpp"
#include "tasks/driver/batch_parts.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/tables/rows.hpp"

namespace levin::tasks {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int kSpecialTokens = 5;

// The word "w7" has the id 7, so an id tells its place in a text.
const Tokenizer& tokenizer() {
  static const Tokenizer numbered = [] {
    std::vector<std::string> tokens{"[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"};
    while (tokens.size() < 10000) tokens.push_back(fmt::format("w{}", tokens.size()));
    return Tokenizer(Vocabulary(tokens));
  }();
  return numbered;
}

std::string words(int count, int first = kSpecialTokens) {
  std::string text;
  for (int id = first; id < first + count; ++id) text += fmt::format("w{} ", id);
  return text;
}

std::span<const std::int32_t> ids_of(const Example& example) {
  return example.tokens.at("input_ids").values<std::int32_t>();
}

std::vector<std::int32_t> starts_of(const Example& example) {
  const std::span starts = example.values.find(kWindowStarts)->second.values<std::int32_t>();
  return {starts.begin(), starts.end()};
}

TEST(TextWindows, HoldEveryTokenAtALinearCost) {
  for (int seed = 0; seed < 300; ++seed) {
    testing::Draws draws(seed);
    const int length = 5 + draws.below(70);
    const int first = draws.below(seed % 3 == 0 ? 30 : 400);
    const int second = seed % 2 == 0 ? 0 : draws.below(400);
    Text text{words(first)};
    if (seed % 2 == 1) text.second = words(second, kSpecialTokens + first);
    const TextWindows windows(text, tokenizer(), length);

    std::set<std::int32_t> read;
    for (std::int64_t index = 0; index < windows.size(); ++index) {
      const ModelInput window = windows[index];
      EXPECT_FALSE(window.truncated);
      EXPECT_LE(std::ssize(window.ids), length);
      EXPECT_EQ(window.ids.size(), windows[0].ids.size());
      read.insert(window.ids.begin(), window.ids.end());
    }
    EXPECT_EQ(std::ssize(read), first + second + 2) << seed;  // With [CLS] and [SEP].
    EXPECT_LE(windows.size(), 1 + 2 * (first + second) / (length - 3)) << seed;
  }
}

TEST(TextWindows, AreAsFewAsCanBeAndEachHasTheShorterText) {
  EXPECT_EQ(TextWindows({words(510)}, tokenizer(), 512).size(), 1);
  EXPECT_EQ(TextWindows({words(511)}, tokenizer(), 512).size(), 2);
  EXPECT_EQ(TextWindows({words(2 * 510 - 31)}, tokenizer(), 512).size(), 2);
  EXPECT_EQ(TextWindows({words(2 * 510 - 30)}, tokenizer(), 512).size(), 3);

  const TextWindows pair({words(7, 10), words(2, 20)}, tokenizer(), 9);
  ASSERT_EQ(pair.size(), 2);
  EXPECT_THAT(pair[0].ids, ElementsAre(2, 10, 11, 12, 13, 3, 20, 21, 3));
  EXPECT_THAT(pair[1].ids, ElementsAre(2, 13, 14, 15, 16, 3, 20, 21, 3));
}

TEST(SequenceExamples, JoinWindowsOnlyWhereSomeRowNeedsThem) {
  const models::SavedModel start{.tokenizer = tokenizer(),
                                 .head = {.sequence_length = 8, .reads_windows = true}};
  std::vector<LabelledText> rows{{.text = {words(2)}}, {.text = {words(6)}}};
  EXPECT_THAT(SequenceExamples(rows, start)(rows[1].text).example.values, IsEmpty());

  rows.push_back({.text = {words(15)}});
  const SequenceExamples example_of(rows, start);
  EXPECT_THAT(example_of.lengths(), ElementsAre(4, 8, 21));
  EXPECT_THAT(starts_of(example_of(rows[0].text).example), ElementsAre(0, 4, 4));
  EXPECT_THAT(starts_of(example_of(rows[2].text).example), ElementsAre(0, 7, 14));
  EXPECT_FALSE(example_of(rows[2].text).truncated);
}

TEST(SequenceExamples, AreBoundedAndKeepBothEndsOfAHugeRow) {
  const models::SavedModel start{.tokenizer = tokenizer(),
                                 .head = {.sequence_length = 512, .reads_windows = true}};
  const std::vector<LabelledText> rows{{.text = {words(9000)}}};
  const auto [example, truncated] = SequenceExamples(rows, start)(rows[0].text);
  const std::span ids = ids_of(example);
  EXPECT_TRUE(truncated);
  EXPECT_LE(std::ssize(ids), kMostRowTokens);
  EXPECT_EQ(ids[1], kSpecialTokens);
  EXPECT_EQ(ids[ids.size() - 2], kSpecialTokens + 8999);
}

TEST(BatchParts, FollowTheLengthsOfTheRows) {
  using Lengths = std::vector<std::int64_t>;
  for (const int batch_size : {1, 16, 32, 500}) EXPECT_EQ(parts_for_rows(Lengths(1000, 128), batch_size), 1);
  EXPECT_EQ(parts_for_rows(Lengths(1000, 512), 32), 4);
  EXPECT_EQ(parts_for_rows(Lengths(1000, kMostRowTokens), 32), 32);

  Lengths mostly_short(1000, 20);
  mostly_short[7] = kMostRowTokens;
  EXPECT_EQ(parts_for_rows(mostly_short, 32), 1);
  std::fill_n(mostly_short.begin(), 20, kMostRowTokens);
  EXPECT_EQ(parts_for_rows(mostly_short, 32), 11);
}

}  // namespace
}  // namespace levin::tasks
