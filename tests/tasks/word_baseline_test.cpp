// The baseline on words alone. tests/peers/test_estimate.py compares it with scikit-learn.

#include "tasks/classification/word_baseline.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/random.hpp"
#include "levin/error.hpp"

namespace levin::tasks {
namespace {

using Rows = std::vector<LabelledText>;
using ::testing::ElementsAre;

Rows unlabelled(const std::vector<std::string>& texts) {
  Rows rows;
  for (const std::string& text : texts) rows.push_back({{text}});
  return rows;
}

TEST(WordBaseline, ReadsAnyScriptInAnyCaseAndKnowsAWordByItsParts) {
  const Rows training{{{"送餐太慢了"}, 0},
                      {{"味道很好吃"}, 1},
                      {{"Fußballspiel heute"}, 2},
                      {{"ВЫБОРЫ сегодня"}, 5},
                      {{"👍👍"}, 6}};
  EXPECT_THAT(classify_by_words(training, unlabelled({"真好吃", "等得太慢", "FUSSBALL", "на выборах", "👍"})),
              ElementsAre(1, 0, 2, 5, 6));
}

TEST(WordBaseline, ReadsTheOrderOfWordsAndTheSecondTextOfAPair) {
  const Rows ordered{{{"dog bites man"}, 0}, {{"man bites dog"}, 1}};
  EXPECT_THAT(classify_by_words(ordered, ordered), ElementsAre(0, 1));
  const Rows pairs{{{"same", "rain"}, 1}, {{"same", "snow"}, 0}};
  EXPECT_THAT(classify_by_words(pairs, pairs), ElementsAre(1, 0));
}

TEST(WordBaseline, GivesATextWithoutKnownWordsAClassOfTheTrainingRows) {
  const Rows training{{{"aa"}, 3}, {{"bb"}, 4}, {{"cc"}, 4}, {{"dd"}, 4}};
  EXPECT_THAT(classify_by_words(training, unlabelled({"", "zz", "\xff"})), ElementsAre(4, 4, 4));
  EXPECT_THAT(classify_by_words(Rows{{{""}, 2}}, unlabelled({"a"})), ElementsAre(2));
}

TEST(WordBaseline, TellsThousandsOfClassesApart) {
  constexpr int kClasses = 2000;
  std::uint64_t draws = 0;
  const auto row_of = [&](int id) {
    const std::uint64_t noise = random::draw64(1, draws++) % 1000;
    return LabelledText{{fmt::format("order {} of {:x}", noise, random::mix(id + 1))}, 1.0 * id};
  };
  Rows training;
  for (int row = 0; row < 2 * kClasses; ++row) training.push_back(row_of(row / 2));
  Rows judged;
  std::vector<int> classes;
  for (int id = 0; id < kClasses; id += 20) {
    judged.push_back(row_of(id));
    classes.push_back(id);
  }
  EXPECT_EQ(classify_by_words(training, judged), classes);
}

TEST(WordBaseline, SamplesAHugeTableFromEndToEndAndJudgesEveryRow) {
  Rows rows;
  std::vector<int> classes;
  for (int row = 0; row < 70; ++row) {
    classes.push_back(row < 66 ? 0 : 1);
    rows.push_back({{(row < 66 ? "rain " : "snow ") + std::string(100000, ' ') + '.'}, 1.0 * classes.back()});
  }
  EXPECT_EQ(classify_by_words(rows, rows), classes);
}

TEST(WordBaseline, StopsWhenAsked) {
  std::stop_source source;
  source.request_stop();
  const Rows rows = unlabelled({"a", "b"});
  EXPECT_THROW(classify_by_words(rows, rows, source.get_token()), Interrupted);
}

}  // namespace
}  // namespace levin::tasks
