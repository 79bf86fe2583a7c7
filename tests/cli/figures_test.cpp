// A figure is of rows that the model has not trained on, and is the same wherever it is shown.

#include <gmock/gmock.h>

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

std::string text_of(int row) {
  std::string text;
  for (int i = 0; i < 8; ++i)
    text += fmt::format("{:c} ", static_cast<char>('a' + random::draw(row, i) % 26));
  return text;
}

/// Rows whose labels, which are among `labels`, have nothing to do with their texts.
std::string random_rows(int first, int count, const Words& labels = {"one", "two", "three"}) {
  std::string text;
  for (int row = first; row < first + count; ++row)
    text += text_of(row) + ',' + labels[random::draw(row, 99) % labels.size()] + '\n';
  return text;
}

class NoFalseFigure : public FieldCase {
 protected:
  NoFalseFigure() { write("t.csv", random_rows(0, 90)); }

  void write(const std::string& file, const std::string& rows) const {
    folder.write(file, "text,label\n" + rows);
  }

  static Words tune(const std::string& start, const std::string& file, const std::string& output) {
    return {"finetune", "--model", start, "--train", file, "--output", output, "--steps=3"};
  }

  static int validation_rows(const JsonObject& result) {
    int rows = 0;
    for (const JsonObject& figures : result.get<std::vector<JsonObject>>("classes"))
      rows += figures.get<int>("examples");
    return rows;
  }
};

TEST_F(NoFalseFigure, AModelThatHasTrainedOnEveryRowGetsNone) {
  result_of(tune(model, "t.csv", "first"));
  EXPECT_FALSE(fs::exists(folder / "first/model/rows.hashes"));
  const Outcome outcome = levin(tune("first", "t.csv", "second"));
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("There is no figure"), Not(HasSubstr("val_"))));
  EXPECT_THAT(read_file(folder / "second/report.html"),
              AllOf(HasSubstr("There is no figure"), Not(HasSubstr("val_"))));
  EXPECT_FALSE(weights_in("second") == weights_in("first"));
  EXPECT_THAT(refusal(tune("first", "t.csv", "search") + Words{"--lr", "1e-3", "1e-2"}),
              HasSubstr("--validation"));
}

TEST_F(NoFalseFigure, ANewClassIsMeasuredAloneAndThenTrainedOnWhole) {
  result_of(tune(model, "t.csv", "first"));
  write("more.csv", random_rows(0, 90) + random_rows(90, 30, {"new"}));
  const JsonObject result = result_of(tune("first/model", "more.csv", "second"));
  EXPECT_EQ(result.get<int>("seen"), 90);
  EXPECT_TRUE(result.get<bool>("refit"));
  for (const JsonObject& figures : result.get<std::vector<JsonObject>>("classes"))
    EXPECT_EQ(figures.get<int>("examples"), figures.get<std::string>("label") == "new" ? 6 : 0);
  EXPECT_THAT(read_file(folder / "second/report.html"), HasSubstr("says nothing of &quot;one&quot;"));
}

TEST_F(NoFalseFigure, RowsAreKnownThroughAChainOfRunsInAnySpellingAndWithAnyLabel) {
  result_of(tune(model, "t.csv", "first") + Words{"--model-output", "elsewhere"});
  write("other.csv", random_rows(100, 60));
  EXPECT_EQ(result_of(tune("first", "other.csv", "second")).get<int>("seen"), 0);

  std::string shouted = random_rows(0, 90, {"yes", "no"});
  for (char& letter : shouted) letter = static_cast<char>(std::toupper(letter));
  write("again.csv", shouted + random_rows(200, 40, {"YES", "NO"}));
  const JsonObject result = result_of(tune("second/model/", "again.csv", "third"));
  EXPECT_EQ(result.get<int>("seen"), 90);
  EXPECT_LE(validation_rows(result), 21);
  EXPECT_GE(validation_rows(result), 19);
}

TEST_F(NoFalseFigure, RowsThatAnEarlierRunOnlyValidatedOnStillServe) {
  const JsonObject first = result_of(tune(model, "t.csv", "first") + Words{"--validation-fraction=0.4"});
  const JsonObject second = result_of(tune("first", "t.csv", "second"));
  EXPECT_EQ(second.get<int>("seen"), 90 - validation_rows(first));
  EXPECT_TRUE(second.get<bool>("held_out"));
}

TEST_F(NoFalseFigure, ARunResumesWithItsRowsAfterItsStartHasMoved) {
  result_of(tune(model, "t.csv", "first"));
  write("more.csv", random_rows(0, 130));
  result_of(tune("first", "more.csv", "whole"));
  EXPECT_EQ(
      result_of(tune("first", "more.csv", "run") + Words{"--max-time=0.000001s"}).get<std::string>("status"),
      "time_limit");
  fs::rename(folder / "first/model", folder / "moved");
  EXPECT_EQ(result_of(tune("moved", "more.csv", "run")).get<int>("seen"), 90);
  EXPECT_TRUE(weights_in("run") == weights_in("whole"));
}

TEST_F(NoFalseFigure, AModelWhoseRowsAreNotKnownIsMeasuredOnlyOnAnotherTaskOrOnTheUsersFile) {
  write("same.csv", random_rows(0, 90, {"early", "late", "new"}));
  EXPECT_FALSE(result_of(tune(classifier, "same.csv", "same")).get<bool>("held_out"));
  EXPECT_TRUE(result_of(tune(classifier, "t.csv", "other")).get<bool>("held_out"));
  write("held.csv", random_rows(100, 20, {"early", "late"}));
  EXPECT_EQ(
      validation_rows(result_of(tune(classifier, "same.csv", "given") + Words{"--validation=held.csv"})), 20);
}

TEST_F(NoFalseFigure, ValidationRowsThatTrainingHasAreLeftOutAndCounted) {
  write("clean.csv", random_rows(90, 20));
  write("mixed.csv", random_rows(60, 50));
  const JsonObject clean = result_of(tune(model, "t.csv", "clean") + Words{"--validation=clean.csv"});
  const JsonObject mixed = result_of(tune(model, "t.csv", "mixed") + Words{"--validation=mixed.csv"});
  EXPECT_EQ(mixed.get<int>("seen"), 30);
  EXPECT_EQ(metric(mixed, "val_loss"), metric(clean, "val_loss"));
  EXPECT_TRUE(weights_in("mixed") == weights_in("clean"));
  const JsonObject same = result_of(tune(model, "t.csv", "same") + Words{"--validation=t.csv"});
  EXPECT_FALSE(same.get<bool>("held_out"));
  EXPECT_FALSE(same.has("estimate"));
}

TEST_F(NoFalseFigure, EvaluateLeavesOutTrainingRowsOrSaysThatItHasNoOthers) {
  result_of(tune(model, "t.csv", "run"));
  write("clean.csv", random_rows(90, 20));
  write("mixed.csv", random_rows(60, 50));
  const JsonObject clean = result_of({"evaluate", "--model=run", "--input=clean.csv"});
  const JsonObject mixed = result_of({"evaluate", "--model=run/model", "--input=mixed.csv"});
  EXPECT_EQ(mixed.get<int>("examples"), 20);
  EXPECT_EQ(mixed.get<int>("seen"), 30);
  EXPECT_NEAR(metric(mixed, "loss"), metric(clean, "loss"), 1e-5);
  EXPECT_EQ(mixed.get<JsonObject>("estimate").get<double>("low"),
            clean.get<JsonObject>("estimate").get<double>("low"));
  EXPECT_THAT(levin({"evaluate", "--model=run", "--input=mixed.csv"}).out,
              HasSubstr("accuracy to expect on new rows"));

  const JsonObject own = result_of({"evaluate", "--model=run", "--input=t.csv"});
  EXPECT_FALSE(own.get<bool>("held_out"));
  EXPECT_FALSE(own.has("estimate"));
  EXPECT_THAT(own.get<Words>("warnings"), Contains(HasSubstr("remembers")));
  EXPECT_THAT(levin({"evaluate", "--model=run", "--input=t.csv"}).out, HasSubstr("90 training examples"));
}

TEST_F(NoFalseFigure, AmountsAreNotTakenForClassesUnlessTheUserSaysSo) {
  Words prices;
  for (int price = 100; price < 170; ++price) prices.push_back(std::to_string(7 * price));
  for (const Words& amounts :
       {Words{"0.0", "1.2", "2.6", "3.8", "5.0"}, Words{"1", "1.5", "2", "2.5", "3"}, prices}) {
    write("t.csv", random_rows(0, 150, amounts));
    EXPECT_THAT(refusal(tune(model, "t.csv", "run")),
                AllOf(HasSubstr("--task regression"), HasSubstr("--task classification")));
  }
  result_of(tune(model, "t.csv", "run") + Words{"--task=classification"});
  result_of(tune(model, "t.csv", "run"));

  write("t.csv", random_rows(0, 90, {"1.0", "2.0", "3.0", "4.0", "5.0"}));
  EXPECT_EQ(result_of(tune(model, "t.csv", "stars")).get<std::vector<JsonObject>>("classes").size(), 5);
}

TEST_F(NoFalseFigure, TheTerminalTheReportAndTheRecordHaveOne) {
  for (const Words& flags : {Words{"--output=one"}, Words{"--output=search", "--lr", "1e-3", "1e-2"}}) {
    const fs::path run = folder / flags[0].substr(flags[0].find('=') + 1);
    const JsonObject result = result_of(Words{"finetune", "--model", model, "--train=t.csv"} + flags);
    const std::string loss = fmt::format("{:#.4g}", metric(result, "val_loss"));
    EXPECT_THAT(read_file(run / "report.html"),
                AllOf(HasSubstr("<th>val_loss</th><td>" + loss), HasSubstr(">validation " + loss)));
    EXPECT_EQ(metric(JsonObject::read(run / "run.json").get<JsonObject>("result"), "val_loss"),
              metric(result, "val_loss"));
  }
}

TEST_F(NoFalseFigure, AWarmUpThatOutlastsTheRunIsRefusedBeforeTraining) {
  const Words on_rows{"finetune", "--model", model, "--train=t.csv", "--output=run"};
  const Words on_text{"pretrain",
                      "--model",
                      model,
                      "--input",
                      source_dir() / "tests/fixtures/letters.txt",
                      "--seq-length=16",
                      "--batch-size=4",
                      "--output=run"};
  for (const Words& command : {on_rows, on_text}) {
    for (const Words& length : {Words{"--steps=20", "--warmup=20"}, Words{"--epochs=2", "--warmup=1000"}}) {
      EXPECT_THAT(refusal(command + length), HasSubstr("--warmup"));
      EXPECT_FALSE(fs::exists(folder / "run/run.json"));
    }
  }
  result_of(on_rows + Words{"--steps=20", "--warmup=19"});
}

}  // namespace
}  // namespace levin::testing
