// What `finetune` does with a table when no flag says otherwise: its stages, and its warnings.

#include <gmock/gmock.h>

#include <csignal>

#include "cli/finetune_support.hpp"
#include "levin/models/folder.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class DefaultRecipe : public FinetuneCommand {
 protected:
  Words warnings_of(const Words& flags) const { return result_of(plain + flags).get<Words>("warnings"); }

  JsonObject settings_of(const std::string& run) const {
    return JsonObject::parse(read_file(folder / run / "run.json"), run).get<JsonObject>("settings");
  }

  std::string label_of(const std::string& text) const {
    return json_of(levin({"predict", "--model", "run", "--input", "-"}, text + '\n'))
        .get<std::string>("label");
  }

  Words plain{"finetune", "--model", model, "--train", "t.csv", "--output", "run"};
};

TEST_F(DefaultRecipe, EndsWithTheScoreBesideTheBaselineAndTrainsOnEveryRow) {
  const Outcome outcome = levin(plain);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("validation rows too"), Not(HasSubstr("warning"))));
  EXPECT_THAT(outcome.out,
              EndsWith("rows: 100.0% (95% interval: 83.9% to 100.0%).\nAlways guessing the commonest class "
                       "gives 50.0%, and a linear model on the words alone 100.0%.\n"));
  EXPECT_THAT(read_file(folder / "run/report.html"),
              AllOf(HasSubstr("83.9% to 100.0%"), HasSubstr("words alone 100.0%")));

  const std::string weights = weights_in("run");
  const JsonObject again = result_of(plain);
  EXPECT_TRUE(again.get<bool>("refit"));
  EXPECT_EQ(again.get<JsonObject>("baseline").get<double>("accuracy"), 0.5);
  EXPECT_EQ(again.get<JsonObject>("baseline").get<double>("word_accuracy"), 1);
  EXPECT_NEAR(again.get<JsonObject>("estimate").get<double>("low"), 0.839, 1e-3);
  EXPECT_TRUE(weights_in("run") == weights);
}

TEST_F(DefaultRecipe, ObeysFlagsAndNeverTrainsOnRowsThatTheUserSetAside) {
  const JsonObject result = result_of(
      plain + Words{"--validation-fraction", "0.25", "--epochs", "2", "--batch-size", "8", "--lr", "2e-3"});
  EXPECT_FALSE(result.get<bool>("refit"));
  EXPECT_FALSE(fs::exists(folder / "run/refit"));
  EXPECT_EQ(result.get<int>("step"), 2 * 72 / 8);
  EXPECT_EQ(settings_of("run").get<double>("--lr"), 2e-3);
}

TEST_F(DefaultRecipe, ATableOfOneBatchStillGetsTwoDozenSteps) {
  folder.write("t.csv", "text,label\n" + rows(16, ',', "no", "yes"));
  EXPECT_EQ(result_of(plain).get<int>("step"), 24);
}

TEST_F(DefaultRecipe, RefusesToSetAsideRowsThatARunHasTrainedOn) {
  result_of(plain);
  EXPECT_THAT(refusal(plain + Words{"--validation-fraction", "0.2"}),
              HasSubstr("refit on all rows was true"));
}

TEST_F(DefaultRecipe, EmbeddingsOfItsModelAreThoseOfTheEncoder) {
  result_of(plain + Words{"--lr", "1e-30"});
  for (const char* pooling : {"mean", "cls"}) {
    const auto vector_of = [&](const std::string& name) {
      return levin({"embed", "--model", name, "--pooling", pooling}, "a b c\n").out;
    };
    EXPECT_THAT(vector_of("run"), AllOf(EndsWith("]\n"), vector_of(model)));
  }
}

TEST_F(DefaultRecipe, FrozenLayersStayAsTheyAreAndTheirKeptStatesChangeNothing) {
  folder.write("t.csv", "text,label\n" + rows_by_order(200));
  const Words flags{"finetune", "--model", model, "--train=t.csv", "--dropout=0", "--steps=12"};
  result_of(flags + Words{"--output=kept", "--frozen-layers=1"});
  result_of(flags + Words{"--output=anew", "--freeze", "bert.embeddings", "bert.encoder.layer.0"});
  const NamedArrays start = models::SavedModel::load(model).weights;
  const NamedArrays kept = models::SavedModel::load(folder / "kept/model").weights;
  const NamedArrays anew = models::SavedModel::load(folder / "anew/model").weights;
  for (const auto& [name, weight] : kept) {
    if (!name.ends_with("output.dense.weight") || !start.contains(name)) continue;
    const std::span values = weight.values<float>();
    EXPECT_EQ(std::ranges::equal(values, start.at(name).values<float>()),
              name.starts_with("bert.encoder.layer.0"));
    for (std::size_t i = 0; i < values.size(); ++i)
      ASSERT_NEAR(values[i], anew.at(name).values<float>()[i], 1e-5) << name;
  }
  EXPECT_THAT(refusal(plain + Words{"--frozen-layers=2"}), HasSubstr("--frozen-layers must be from 0 to 1"));
}

TEST_F(DefaultRecipe, TheRefitGoesOnFromTheFirstRunAndIsShort) {
  // 76 rows train for 10 epochs. The other 20 then come 6 times, with as many of those.
  const Outcome outcome = levin(plain);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("finished at step 30\n"), HasSubstr("finished at step 8\n")));
}

TEST_F(DefaultRecipe, LeavesGlueItsPublishedRecipe) {
  for (const char* name : {"train", "dev"})
    folder.write(fmt::format("SST-2/{}.tsv", name), "sentence\tlabel\n" + rows(32, '\t', "0", "1"));
  EXPECT_EQ(result_of({"finetune", "--model", model, "--task=sst2", "--data=SST-2", "--output=run"})
                .get<int>("step"),
            3);
  const auto layers = [](const fs::path& saved) {
    return JsonObject::parse(read_file(saved / "config.json"), "the config").get<int>("num_hidden_layers");
  };
  EXPECT_EQ(layers(folder / "run/model"), layers(model));
}

TEST_F(DefaultRecipe, AModelThatItMadeIsTunedFurtherAndGrowsNoLarger) {
  result_of(plain);
  result_of({"finetune", "--model", "run", "--train", "t.csv", "--output", "further"});
  EXPECT_EQ(weights_in("further").size(), weights_in("run").size());
  EXPECT_FALSE(weights_in("further") == weights_in("run"));
}

TEST_F(DefaultRecipe, LearnsAClassOfOneRow) {
  folder.write("t.csv", "text,label\n" + rows(24, ',', "early", "late") + "m m m m,middle\n");
  EXPECT_EQ(result_of(plain).get<std::vector<JsonObject>>("classes").size(), 3);
  EXPECT_EQ(label_of("m m m m"), "middle");
  EXPECT_EQ(label_of("a b c d"), "early");
}

TEST_F(DefaultRecipe, ScoresOfLabelsThatAreOftenWrongAreAsLowAsTheAccuracy) {
  // One label in four is the other class's.
  const auto noisy = [](int first) {
    std::string text = "text,label\n";
    const Words texts = lines_of(rows(first + 1200, ' ', "", ""));
    for (int row = first; row < first + 1200; ++row)
      text += texts[row] + ((row % 2 == 0) == (random::draw(row, 99) % 4 != 0) ? ",early\n" : ",late\n");
    return text;
  };
  folder.write("t.csv", noisy(0));
  folder.write("held.csv", noisy(1200));
  folder.write("new.csv", noisy(2400));
  result_of(plain + Words{"--validation", "held.csv"});
  double mean_score = 0;
  for (const std::string& line : lines_of(levin({"predict", "--model", "run", "--input", "new.csv"}).out)) {
    const JsonObject answer = JsonObject::parse(line, "an answer");
    mean_score += answer.get<JsonObject>("scores").get<double>(answer.get<std::string>("label")) / 1200;
  }
  EXPECT_NEAR(mean_score, metric(result_of({"evaluate", "--model", "run", "--input", "new.csv"}), "accuracy"),
              0.05);
}

TEST_F(DefaultRecipe, WarnsWherePlainCosinesRankPairsBetter) {
  std::string text = "sentence1,sentence2,score\n";
  const Words texts = lines_of(rows(201, ' ', "", ""));
  for (int row = 0; row < 200; ++row)
    text += texts[row] + ',' + (row % 3 == 0 ? texts[row] + ",5\n" : texts[row + 1] + ",0\n");
  folder.write("t.csv", text);
  EXPECT_THAT(warnings_of({"--regression", "--steps=1"}), Contains(HasSubstr("--task embedding")));
}

TEST_F(DefaultRecipe, WarnsOfAModelThatIsNoBetterThanAGuess) {
  folder.write("t.csv", "text,label\n" + rows(200, ',', "yes", "yes") + rows(60, ',', "no", "no"));
  EXPECT_THAT(warnings_of({}), Contains(AllOf(HasSubstr("commonest class"), HasSubstr("--label-column"))));
}

TEST_F(DefaultRecipe, WarnsOfARegressionThatIsNoBetterThanTheMean) {
  folder.write("t.csv", "text,label\n" + rows(100, ',', "1", "1") + rows(100, ',', "2", "2"));
  EXPECT_THAT(warnings_of({"--regression"}), Contains(HasSubstr("guessing the mean")));
}

TEST_F(DefaultRecipe, WarnsOfAClassThatIsNeverPredicted) {
  // Each of its texts is far more often in another class.
  std::string text = "text,label\n" + rows(20, ',', "hidden", "hidden");
  for (int copy = 0; copy < 20; ++copy) text += rows(20, ',', "early", "late");
  folder.write("t.csv", text);
  EXPECT_THAT(warnings_of({}), Contains(AllOf(HasSubstr("never predicts"), HasSubstr("hidden"),
                                              Not(HasSubstr("early")), HasSubstr("Add rows"))));
}

TEST_F(DefaultRecipe, WarnsOfAModelThatWasStillImproving) {
  folder.write("t.csv", "text,label\n" + rows_by_order(600));
  EXPECT_THAT(warnings_of({"--steps", "8", "--lr", "1e-3", "--schedule", "constant"}),
              Contains(AllOf(HasSubstr("still improving"), HasSubstr("16 steps (--steps)"))));
  EXPECT_THAT(warnings_of({"--steps", "60", "--lr", "1e-3", "--start-over"}), IsEmpty());
}

/// A stage lasts from one line of the output to another.
struct Stage {
  std::string name;
  std::string after;
  std::string before;
};

std::ostream& operator<<(std::ostream& stream, const Stage& stage) { return stream << stage.name; }

class KilledFinetuning : public FinetuneCommand, public ::testing::WithParamInterface<Stage> {
 protected:
  Process start(const std::string& output) const {
    return Process({"finetune", "--model", model, "--train=t.csv", "--output", output, "--accelerator=cpu",
                    "--threads=1", "--dropout=0.1", "--steps=60", "--checkpoint-every=2", "--log-every=1",
                    "--frozen-layers=1"},
                   launch());
  }

  // Gives whether the kill fell inside the stage.
  bool kill_in(const Stage& stage) const {
    const auto place_in = [&](const std::string& printed) {
      // The refit prints the lines that the first run does.
      const std::size_t from = stage.name.starts_with("Refit") ? printed.find("Training on") : 0;
      return printed.find(stage.after, from);
    };
    fs::remove_all(folder / "killed");
    Process process = start("killed");
    process.wait_until([&] { return place_in(process.err()) != std::string::npos; });
    process.signal(SIGKILL);
    const Outcome outcome = process.wait();
    return outcome.status == -SIGKILL &&
           outcome.err.find(stage.before, place_in(outcome.err)) == std::string::npos;
  }
};

TEST_P(KilledFinetuning, EndsWithTheBytesOfAnUnbrokenRun) {
  folder.write("t.csv", "text,label\n" + rows(3000, ',', "early", "late") + rows(200, ',', "late", "other"));
  const Outcome unbroken = start("unbroken").wait();
  ASSERT_EQ(unbroken.status, 0) << unbroken;

  for (int attempt = 0; !kill_in(GetParam()); ++attempt)
    ASSERT_LT(attempt, 50) << "no kill fell in the stage";
  const Outcome resumed = start("killed").wait();
  ASSERT_EQ(resumed.status, 0) << resumed;
  EXPECT_TRUE(weights_in("killed") == weights_in("unbroken"));
  EXPECT_EQ(lines_of(resumed.out).back(), lines_of(unbroken.out).back());
}

INSTANTIATE_TEST_SUITE_P(Stages, KilledFinetuning,
                         ::testing::Values(Stage{"Probe", "to validate on", "\nstep "},
                                           Stage{"ValidatedRun", "\nstep 30/", "finished"},
                                           Stage{"Calibration", "finished", "Training on"},
                                           Stage{"RefitsProbe", "Training on", "\nstep "},
                                           Stage{"Refit", "\nstep ", "finished"},
                                           Stage{"RefitsAssessment", "finished", "levin: "}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace levin::testing
