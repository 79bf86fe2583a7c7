// "None of these", explanations, and texts on the command line.

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <numeric>

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

using formats::JsonObject;
using Lines = std::vector<JsonObject>;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Each row has six of the five letters from `first` on.
std::string rows_from(char first, int count, const std::string& label, int seed = 0) {
  std::string text;
  for (int row = 0; row < count; ++row) {
    for (int i = 0; i < 6; ++i)
      text += fmt::format("{:c} ", static_cast<char>(first + random::draw(1000 * seed + row, i) % 5));
    text += "," + label + "\n";
  }
  return text;
}

class Answers : public FieldCase {
 protected:
  Words training(const std::string& run, const std::string& more_rows = "") const {
    folder.write(run + ".csv",
                 header + rows_from('a', 200, "early") + more_rows + rows_from('u', 200, "late"));
    return {"finetune", "--model", model, "--train", run + ".csv", "--output", run, "--steps", "8"};
  }

  Lines answers(const Words& arguments) const {
    const Outcome outcome = levin(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome;
    Lines lines;
    for (const std::string& line : lines_of(outcome.out)) lines.push_back(JsonObject::parse(line, "a line"));
    return lines;
  }

  static bool abstains(const JsonObject& line) { return !line.has("label"); }
  static double score(const JsonObject& line, const std::string& label) {
    return line.get<JsonObject>("scores").get<double>(label);
  }

  std::string header = "text,label\n";
  std::filesystem::path test_rows =
      folder.write("test.csv", header + rows_from('a', 200, "early", 1) + rows_from('u', 200, "late", 1) +
                                   rows_from('k', 100, "other", 1));
};

TEST_F(Answers, AModelOfTwoClassesAbstainsWithNoRowsOffTheTopic) {
  result_of(training("run"));
  const Words on_test{"predict", "--model", "run", "--input", "test.csv"};
  const Lines plain = answers(on_test);
  const Lines lines = answers(on_test + Words{"--abstain"});
  ASSERT_EQ(lines.size(), 500);
  for (std::size_t row = 0; row < lines.size(); ++row) {
    EXPECT_FALSE(abstains(plain[row]) || plain[row].has("in_scope"));
    EXPECT_EQ(abstains(lines[row]), lines[row].get<double>("in_scope") < 0.5);
    EXPECT_EQ(score(lines[row], "late"), score(plain[row], "late"));
  }
  const double lost = std::count_if(lines.begin(), lines.begin() + 400, abstains) / 400.0;
  const double caught = std::count_if(lines.begin() + 400, lines.end(), abstains) / 100.0;
  EXPECT_NEAR(lost, 0.05, 0.045);
  EXPECT_GT(caught, 0.9);

  std::filesystem::remove(folder / "run/rows.hashes");
  const JsonObject result =
      result_of({"evaluate", "--model", "run", "--input", "test.csv", "--none-label", "Other"});
  EXPECT_EQ(result.get<int>("examples"), 400);
  EXPECT_DOUBLE_EQ(metric(result, "lost"), lost);
  EXPECT_DOUBLE_EQ(metric(result, "caught"), caught);

  levin(on_test + Words{"--abstain", "--output", "out.csv"});
  const Words cells = lines_of(read_file(folder / "out.csv"));
  EXPECT_THAT(cells[0], HasSubstr("text,label,prediction,score,in_scope"));
  EXPECT_EQ(
      std::ranges::count_if(cells, [](const std::string& row) { return row.find(",other,,") != row.npos; }),
      std::lround(100 * caught));
}

TEST_F(Answers, RowsOfNoClassTeachItToAbstainAndChangeNoWeight) {
  result_of(training("plain"));
  // Such texts share most of their letters with a class.
  const Words with_none = training("run", rows_from('b', 60, "near")) + Words{"--none-label", "near"};
  result_of(with_none);
  EXPECT_TRUE(weights_in("run") == weights_in("plain"));

  folder.write("near.csv", header + rows_from('b', 200, "near", 2));
  const Words evaluate{"evaluate", "--input", "near.csv", "--model"};
  EXPECT_GT(metric(result_of(evaluate + Words{"run"}), "caught"),
            metric(result_of(evaluate + Words{"plain", "--none-label", "near"}), "caught"));
  EXPECT_EQ(result_of({"evaluate", "--model", "run", "--input", "run.csv"}).get<int>("seen"), 460);

  result_of(with_none);
  training("run", rows_from('b', 61, "near"));
  EXPECT_THAT(refusal(with_none), HasSubstr("rows of no class"));
  EXPECT_THAT(refusal(training("none") + Words{"--none-label", "x"}), HasSubstr("no row of none.csv has"));
  EXPECT_THAT(refusal(evaluate + Words{"run", "--none-label", "late"}),
              HasSubstr("one of the model's classes"));
  EXPECT_THAT(refusal(training("none") + Words{"--none-label", "late", "--task", "multi-label"}),
              HasSubstr("--none-label is for the task classification"));
}

TEST_F(Answers, AbstainingNeedsWhatWasSavedForTheseWeights) {
  EXPECT_THAT(refusal(predict + Words{"--abstain", "a b"}), HasSubstr("or give a --threshold"));
  result_of(training("run"));
  std::filesystem::copy(folder / "run/model/in_scope.safetensors", classifier);
  EXPECT_THAT(refusal(predict + Words{"--abstain", "a b"}), HasSubstr("for these weights"));
  EXPECT_EQ(answers(predict + Words{"a b"}).size(), 1);
}

TEST_F(Answers, AThresholdGoesByTheTopScoreOfAnyClassifier) {
  const JsonObject line = answers(predict + Words{"a b c"}).at(0);
  const double top = score(line, line.get<std::string>("label"));
  const auto at = [&](double threshold) {
    return answers(predict + Words{"a b c", "--threshold", fmt::format("{}", threshold)}).at(0);
  };
  EXPECT_FALSE(abstains(at(top - 1e-5)));
  EXPECT_TRUE(abstains(at(top + 1e-5)));
  EXPECT_THAT(refusal(predict + Words{"a", "--threshold", "80"}), HasSubstr("from 0 to 1"));
  EXPECT_THAT(refusal({"predict", "--model", model, "--job", "embedding", "a", "--threshold", "0.5"}),
              HasSubstr("one of several classes"));
}

TEST_F(Answers, WordsHaveTheirPlacesInCodePoints) {
  const Lines lines = answers(predict + Words{"--explain", "é don't, 猫狗 u", ""});
  Words places;
  for (const JsonObject& word : lines.at(0).get<Lines>("words")) {
    places.push_back(
        fmt::format("{} {} {}", word.get<std::string>("text"), word.get<int>("start"), word.get<int>("end")));
  }
  EXPECT_THAT(places, ElementsAre("é 0 1", "don't 2 7", ", 7 8", "猫 9 10", "狗 10 11", "u 12 13"));
  EXPECT_TRUE(lines.at(1).get<Lines>("words").empty());
}

TEST_F(Answers, AWordsWeightIsWhatTheLogOddsLoseWithoutIt) {
  // The bits of an index say which of the three words a text has.
  const Lines lines = answers(predict + Words{"--explain", "", "a", ",", "a,", "u", "a u", ",u", "a,u"});
  const auto label = lines.at(7).get<std::string>("label");
  const auto log_odds = [&](unsigned text) {
    return std::log(score(lines[text], label) / score(lines[text], label == "late" ? "early" : "late"));
  };
  std::map<unsigned, std::vector<double>> losses;
  for (unsigned text = 7; text != 0;) {
    std::map<double, unsigned> by_loss;
    for (const unsigned word : {1U, 2U, 4U}) {
      if ((text & word) != 0)
        by_loss[losses[word].emplace_back(log_odds(text) - log_odds(text ^ word))] = word;
    }
    text ^= by_loss.rbegin()->second;
  }
  const auto words = lines[7].get<Lines>("words");
  for (unsigned i = 0; i < 3; ++i) {
    const std::vector<double>& own = losses[1U << i];
    const double mean = std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(own.size());
    EXPECT_NEAR(words.at(i).get<double>("weight"), mean, 1e-5);
  }
}

TEST_F(Answers, TheWordThatStandsOutIsFoundInALongText) {
  result_of(training("run"));
  const std::string text = repeated("a ", 150) + "v" + repeated(" a", 49);
  const JsonObject line = answers({"predict", "--model", "run", "--explain", text}).at(0);
  const auto words = line.get<Lines>("words");
  ASSERT_EQ(words.size(), 200);
  EXPECT_EQ(line.get<std::string>("label"), "early");
  const auto lightest =
      std::ranges::min(words, {}, [](const JsonObject& word) { return word.get<double>("weight"); });
  EXPECT_EQ(lightest.get<std::string>("text"), "v");
  EXPECT_LT(lightest.get<double>("weight"), 0);
  EXPECT_THAT(refusal(predict + Words{"--explain", repeated("a ", 50'001)}), HasSubstr("100000 bytes"));
  EXPECT_THAT(refusal(predict + Words{"--explain", "--input", "test.csv", "--output", "out.csv"}),
              HasSubstr("JSON Lines"));
}

TEST_F(Answers, TextsOnTheCommandLineAreRows) {
  folder.write("texts.txt", "a b\n-u v\n");
  EXPECT_EQ(levin(predict + Words{"a b", "-u v"}).out, levin(predict + Words{"--input", "texts.txt"}).out);
  EXPECT_THAT(refusal(predict), HasSubstr("give either --input, or texts"));
  EXPECT_THAT(refusal(predict + Words{"a", "--input", "texts.txt"}), HasSubstr("give either"));
  EXPECT_THAT(refusal(predict + Words{"texts.txt"}), HasSubstr("give --input texts.txt"));
  EXPECT_THAT(refusal(predict + Words{"a", "--output", "out.csv"}), HasSubstr("is for a table"));
  EXPECT_THAT(refusal(predict + Words{"--job", "reranking", "a"}), HasSubstr("two texts for each"));
}

}  // namespace
}  // namespace levin::testing
