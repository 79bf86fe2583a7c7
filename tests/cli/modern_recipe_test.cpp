#include <gmock/gmock.h>

#include <cmath>
#include <csignal>

#include "cli/results.hpp"
#include "levin/tasks/pretraining.hpp"
#include "levin/tasks/pretraining_models.hpp"
#include "support/bert_samples.hpp"

namespace levin::testing {
namespace {

using formats::JsonObject;
using ::testing::AllOf;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pointwise;

// Each line goes round the alphabet from its own start, so only a word's neighbours give it away.
std::string alphabet_corpus(int words = 14) {
  std::string text;
  for (int line = 0; line < 104; ++line) {
    for (int word = 0; word < words; ++word)
      text.append({static_cast<char>('a' + (7 * line + word) % 26), ' '});
    text += '\n';
  }
  return text;
}

class ModernRecipe : public ::testing::Test {
 protected:
  ModernRecipe() {
    folder_.write("corpus.txt", alphabet_corpus());
    folder_.write("vocab.txt", letter_vocabulary());
  }

  static Words any(const std::string& output) {
    return {"pretrain",       "--input=corpus.txt", "--form=lines",      "--seq-length=16",
            "--batch-size=8", "--threads=1",        "--output=" + output};
  }
  static Words modern(const std::string& output) {
    return any(output) + Words{"--recipe=modern", "--vocab=vocab.txt"};
  }

  Outcome levin(const Words& arguments) const { return run_levin(arguments, launch_); }
  JsonObject succeed(const Words& arguments) const { return json_of(levin(arguments + Words{"--json"})); }
  std::string weights(const std::string& output) const {
    return read_file(folder_ / output / "model/model.safetensors");
  }

  TempDir folder_;
  const Launch launch_{.environment = {{"LEVIN_ACCELERATOR", "cpu"}}, .folder = folder_.path()};
};

double reviewed(const JsonObject& result, const std::string& figure) {
  return result.get<JsonObject>("review").get<double>(figure);
}

TEST_F(ModernRecipe, LearnsFromContextAndShowsIt) {
  folder_.write("other.txt", alphabet_corpus(13));
  const Words command = modern("run") + Words{"--steps=200", "--validation=other.txt"};
  const JsonObject result = succeed(command);
  EXPECT_NEAR(reviewed(result, "frequency_loss"), std::log(26), 0.05);
  EXPECT_LT(reviewed(result, "loss"), 1);
  EXPECT_THAT(result.get<Words>("warnings"), IsEmpty());
  EXPECT_THAT(levin(command).out,
              AllOf(HasSubstr("of the validation text masked"), HasSubstr("frequencies alone"),
                    ::testing::ContainsRegex("[a-z] \\[MASK\\] [a-z ]+\n +guesses: [a-z] ")));
  EXPECT_THAT(read_file(folder_ / "run/report.html"), HasSubstr("[MASK]"));
  EXPECT_THAT(levin({"fill-mask", "--model=run", "--top=1", "c d e f [MASK] h i j"}).out,
              ::testing::EndsWith("  g\n"));

  const JsonObject again = succeed({"evaluate", "--model=run", "--input=other.txt", "--form=lines",
                                    "--seq-length=16", "--mask-rate=0.3", "--short-rate=0"});
  EXPECT_NEAR(metric(again, "loss"), metric(result, "val_loss"), 1e-3);
}

TEST_F(ModernRecipe, StartsAtWordFrequencies) {
  folder_.write("corpus.txt", letter_corpus(2));
  const JsonObject result = succeed(modern("run") + Words{"--steps=1"});
  EXPECT_NEAR(reviewed(result, "loss"), reviewed(result, "frequency_loss"), 0.2);
  EXPECT_LT(reviewed(result, "loss"), 1.5);  // Even guesses would give 4.
}

TEST_F(ModernRecipe, AKilledRunEndsWithTheSameBytesAndKeepsItsRecipe) {
  const Words length{"--epochs=3", "--checkpoint-every=3", "--log-every=1"};
  succeed(modern("unbroken") + length);
  for (const std::string step : {"\nstep 5/", "\nstep 17/"}) {
    Process process(modern("run") + length, launch_);
    process.wait_until([&] { return process.err().find(step) != std::string::npos; });
    process.signal(SIGKILL);
    process.wait();
  }
  const Words rerun = any("run") + Words{"--vocab=vocab.txt"};
  EXPECT_THAT(refusal_in(levin(rerun + Words{"--recipe=classic"})), HasSubstr("not of the classic recipe"));
  succeed(rerun);
  EXPECT_TRUE(weights("run") == weights("unbroken"));
}

TEST_F(ModernRecipe, GivesTheSameLossesOnTwoWorkersAndOnXla) {
  const Words run{"--steps=12", "--precision=32", "--log-every=1"};
  succeed(modern("one") + run);
  for (const Words& hardware : {Words{"--workers=2"}, Words{"--workers=2", "--strategy=sharded"},
                                Words{"--accelerator=xla-cpu", "--devices=2", "--strategy=sharded"}}) {
    const Outcome outcome = levin(modern("other") + run + hardware + Words{"--start-over"});
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(logged_losses(folder_ / "other"),
                Pointwise(DoubleNear(1e-3), logged_losses(folder_ / "one")));
  }
}

TEST_F(ModernRecipe, GoingOnFromAModelSaysWhereItStartedAndWarnsOfHarm) {
  const double trained = reviewed(succeed(modern("first") + Words{"--steps=120"}), "loss");
  const Words go_on{"--model=first", "--steps=10"};
  const JsonObject gentle = succeed(any("gentle") + go_on + Words{"--recipe=modern"});
  EXPECT_NEAR(reviewed(gentle, "starting_loss"), trained, 1e-3);
  EXPECT_THAT(gentle.get<Words>("warnings"), IsEmpty());
  EXPECT_THAT(succeed(any("rough") + go_on + Words{"--lr=0.3"}).get<Words>("warnings"),
              ElementsAre(AllOf(HasSubstr("made the model worse"), HasSubstr("--lr"))));
}

TEST_F(ModernRecipe, IsRefusedByNameInTheFolderOfAClassicRun) {
  const Words classic = any("run") + Words{"--vocab=vocab.txt", "--steps=1", "--no-nsp", "--recipe=classic"};
  succeed(classic);
  EXPECT_THAT(refusal_in(levin(modern("run"))),
              AllOf(HasSubstr("not of the modern recipe"), HasSubstr("--start-over")));
  succeed(modern("run") + Words{"--steps=1", "--start-over"});
}

TEST_F(ModernRecipe, ALargeVocabularyDoesNotHideThatNoContextWasLearnt) {
  std::string vocabulary = letter_vocabulary();
  for (int i = 0; i < 20000; ++i) vocabulary += "unused" + std::to_string(i) + '\n';
  folder_.write("vocab.txt", vocabulary);
  const JsonObject result = succeed(modern("run") + Words{"--steps=1"});
  EXPECT_NEAR(reviewed(result, "frequency_loss"), std::log(26), 0.15);
  EXPECT_THAT(result.get<Words>("warnings"), ElementsAre(HasSubstr("no context")));
}

TEST_F(ModernRecipe, TooHighARateIsNamedAsTheCause) {
  EXPECT_THAT(succeed(modern("run") + Words{"--steps=5", "--lr=10"}).get<Words>("warnings"),
              ElementsAre(AllOf(HasSubstr("astray"), HasSubstr("--lr"))));
}

TEST_F(ModernRecipe, TheRateAndDecayFollowTheRunsSize) {
  std::string corpus;  // So large that a million steps are not many passes.
  for (int copy = 0; copy < 3300; ++copy) corpus += alphabet_corpus();
  folder_.write("corpus.txt", corpus);
  const auto settled = [&](const Words& flags) {
    succeed(modern("run") + flags + Words{"--max-time=0.01s", "--start-over"});
    const auto settings = read_record(folder_ / "run").value().fixed;
    return std::pair(std::get<double>(settings.at("--lr")), std::get<double>(settings.at("--weight-decay")));
  };
  // 128 tokens are a 32nd of the usual step.
  EXPECT_EQ(settled({"--steps=1000"}), std::pair(0.0011, 0.1));
  EXPECT_EQ(settled({"--steps=1000000"}), std::pair(0.000034, 0.059));
  EXPECT_EQ(settled({"--steps=1000", "--lr=0.05"}), std::pair(0.05, 0.04));
}

TEST_F(ModernRecipe, ItsModelCanBeFineTunedWithMuon) {
  succeed(modern("first") + Words{"--steps=20"});
  std::string table = "text,label\n";
  for (int row = 0; row < 60; ++row)
    table += std::string(1 + row / 2 % 9, "ab"[row % 2]) + " c," + "xy"[row % 2] + "\n";
  folder_.write("table.csv", table);
  EXPECT_GT(metric(succeed({"finetune", "--model=first", "--train=table.csv", "--optimizer=muon",
                            "--output=tuned"}),
                   "val_accuracy"),
            0.9);
}

TEST(ModernSizes, HaveNoMoreParametersThanTheClassicOnes) {
  for (const char* size : {"tiny", "mini", "small", "medium", "base", "large"}) {
    const auto count = [&](const char* recipe) {
      const Parameters parameters;
      const tasks::PretrainingModel model(parameters.root(),
                                          tasks::PretrainingStep::of_recipe(recipe, size).config);
      return static_cast<double>(parameters.count());
    };
    EXPECT_THAT(count("modern") / count("classic"), AllOf(::testing::Le(1), ::testing::Gt(0.95))) << size;
  }
}

}  // namespace
}  // namespace levin::testing
