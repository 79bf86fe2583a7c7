// `evaluate --against`.

#include <gmock/gmock.h>

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

using formats::JsonObject;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

double value_of(const JsonObject& result, const std::string& estimate, const std::string& part = "value") {
  return result.get<JsonObject>(estimate).get<double>(part);
}

class Against : public FieldCase {
 protected:
  void train(const std::string& output, const std::string& contents, const Words& flags = {}) const {
    folder.write(output + ".csv", contents);
    result_of(
        Words{"finetune", "--model", model, "--train", output + ".csv", "--output", output, "--steps", "8"} +
        flags);
  }

  static Words compare(const std::string& first, const std::string& second,
                       const std::string& file = "test.csv") {
    return {"evaluate", "--model", first, "--against", second, "--input", file};
  }

  std::string header = "text,label\n";
};

TEST_F(Against, ScoresTheTestSplitOfAFolderOrAGlobAsEvaluateDoes) {
  train("good", header + rows(60, ',', "early", "late"));
  folder.write("data/train.csv", header + rows(30, ',', "early", "late", "k"));
  folder.write("data/test.csv", header + rows(10, ',', "early", "late", "m"));
  folder.write("data/extra.csv", header);
  for (const std::string input : {"data", "data/*.csv"}) {
    for (const Words& words :
         {compare("good", "good", input), Words{"evaluate", "--model", "good", "--input", input}}) {
      const auto outcome = levin(words + Words{"--json"});
      EXPECT_EQ(JsonObject::parse(outcome.out, "the result").get<int>("examples"), 10) << input;
      EXPECT_THAT(outcome.err, HasSubstr("belong to no split are left out: 1")) << input;
    }
  }
  folder.write("both.json", R"({"train": [{"text": "a", "label": "late"}],
                                "test": [{"text": "b", "label": "late"}, {"text": "c", "label": "early"}]})");
  EXPECT_EQ(result_of(compare("good", "good", "both.json")).get<int>("examples"), 2);
}

TEST_F(Against, GivesTheDifferenceAndTheRowsThatChanged) {
  train("good", header + rows(60, ',', "early", "late"));
  train("bad", header + rows(60, ',', "late", "early"));
  folder.write("test.csv", header + rows(40, ',', "early", "late", "m"));
  const JsonObject result = result_of(compare("good", "bad"));
  const auto answers = [&](const std::string& run) {
    return lines_of(levin({"predict", "--model", run, "--input", "test.csv"}).out);
  };
  const Words good = answers("good");
  const Words bad = answers("bad");
  const auto label_in = [](const std::string& line) {
    return JsonObject::parse(line, "a line").get<std::string>("label");
  };
  const auto changed = result.get<std::vector<JsonObject>>("changed");
  int differing = 0;
  for (int row = 0; row < 40; ++row) differing += label_in(good[row]) != label_in(bad[row]) ? 1 : 0;
  EXPECT_EQ(changed.size(), differing);
  for (const JsonObject& each : changed) {
    const int row = each.get<int>("row");
    EXPECT_EQ(each.get<std::string>("label"), row % 2 == 0 ? "early" : "late");
    EXPECT_EQ(each.get<std::string>("answer"), label_in(good[row]));
    EXPECT_EQ(each.get<std::string>("against"), label_in(bad[row]));
  }
  EXPECT_NEAR(value_of(result, "difference"), (result.get<int>("better") - result.get<int>("worse")) / 40.0,
              1e-12);
  EXPECT_GT(value_of(result, "difference", "low"), 0);
  EXPECT_THAT(levin(compare("bad", "good")).out,
              AllOf(HasSubstr("so bad is worse"), HasSubstr("rows got worse")));

  EXPECT_THAT(result_of(compare("good", "good")).get<std::vector<JsonObject>>("changed"), IsEmpty());
  EXPECT_THAT(levin(compare("good", "good")).out, HasSubstr("do not show which is better"));
}

TEST_F(Against, LeavesOutTheRowsOfBothModelsAndTakesANewClass) {
  const std::string old_rows = rows(30, ',', "early", "late", "m");
  const std::string new_rows = rows(30, ',', "early", "late", "n") + "k k,middle\nk l,middle\nl l,middle\n";
  train("old", header + old_rows);
  train("new", header + new_rows);
  folder.write("test.csv",
               header + old_rows + new_rows + "k l k l,middle\n" + rows(9, ',', "early", "late", "o"));
  const Outcome outcome = levin(compare("new", "old") + Words{"--json"});
  EXPECT_EQ(json_of(outcome).get<int>("examples"), 10);
  EXPECT_EQ(json_of(outcome).get<int>("seen"), 63);
  EXPECT_LE(value_of(json_of(outcome), "against"), 0.9);
  EXPECT_THAT(warnings_in(outcome), Contains(HasSubstr("--against cannot give \"middle\"")));
  folder.write("fresh.csv", header + rows(4, ',', "early", "late", "o"));
  EXPECT_THAT(refusal(compare("new", "old", "old.csv")),
              HasSubstr("no row that neither model has trained on"));
  EXPECT_THAT(warnings_in(levin(compare(classifier, "old", "fresh.csv") + Words{"--json"})),
              Contains(HasSubstr("not known which rows --model")));
}

TEST_F(Against, LeavesOutRowsOfNoClassUnlessTheyHaveBecomeOne) {
  const std::string others = "k k,other\nk l,other\nl l,other\n";
  train("plain", header + rows(30, ',', "early", "late"));
  train("wary", header + rows(30, ',', "early", "late") + others, {"--none-label", "other"});
  train("wider", header + rows(30, ',', "early", "late") + others);
  folder.write("test.csv", header + rows(8, ',', "early", "late", "m") + "l k l,other\n");
  for (const Words& words : {compare("plain", "wary"), compare("wary", "plain"),
                             compare("plain", "plain") + Words{"--none-label", "other"}}) {
    const Outcome outcome = levin(words + Words{"--json"});
    EXPECT_EQ(json_of(outcome).get<int>("examples"), 8);
    EXPECT_THAT(warnings_in(outcome), Contains(HasSubstr("leave out 1 row of no class")));
  }
  EXPECT_EQ(result_of(compare("wider", "wary")).get<int>("examples"), 9);
  EXPECT_THAT(refusal(compare("plain", "wary") + Words{"--abstain"}), HasSubstr("evaluate each model alone"));
}

TEST_F(Against, EachTaskHasTheFiguresOfEvaluate) {
  struct Case {
    std::string task, header, even, odd, ending;
  };
  for (const auto& [task, columns, even, odd, ending] :
       {Case{"regression", header, "1.5", "4"}, Case{"multi-label", header, "one", "\"two,three\""},
        Case{"tagging", "text,spans\n", R"("[[0, 1, ""EX""]]")", R"("[[2, 3, ""WHY""]]")"},
        Case{"question-answering", "context,question,answer\n", "q,z", "r,z", "z "}}) {
    SCOPED_TRACE(task);
    const std::string contents = columns + rows(40, ',', even, odd, ending + "m");
    train("first", contents, {"--task", task, "--start-over"});
    train("second", contents, {"--task", task, "--start-over", "--lr", "1e-7"});
    folder.write("test.csv", columns + rows(30, ',', even, odd, ending + "n"));
    const JsonObject result = result_of(compare("first", "second"));
    const JsonObject first = result_of({"evaluate", "--model", "first", "--input", "test.csv"});
    const JsonObject second = result_of({"evaluate", "--model", "second", "--input", "test.csv"});
    EXPECT_NEAR(value_of(result, "estimate"), value_of(first, "estimate"), 1e-9);
    EXPECT_NEAR(value_of(result, "against"), value_of(second, "estimate"), 1e-9);
    EXPECT_NEAR(value_of(result, "difference"), value_of(first, "estimate") - value_of(second, "estimate"),
                1e-9);
    EXPECT_LT(value_of(result, "difference", "low"), value_of(result, "difference", "high"));
  }
}

TEST_F(Against, RefusesWhatCannotBeCompared) {
  train("other", header + rows(20, ',', "yes", "no"));
  EXPECT_THAT(refusal(compare(classifier, "other", "t.csv")), HasSubstr("the models share no label"));
  EXPECT_THAT(refusal(compare("other", model, "t.csv")), HasSubstr("only models of one task"));
  EXPECT_THAT(refusal(compare(model, model, "t.csv")), HasSubstr("these are for fill-mask"));
  EXPECT_THAT(refusal_in(shell("levin evaluate --model other --against other --input <(cat other.csv)")),
              HasSubstr("cannot be a pipe"));
}

}  // namespace
}  // namespace levin::testing
