// Folders that a release wrote must open and resume in every later one. Those of release 0.1 were made in
// tests/fixtures by the commands below with `--max-time 0.000001s`, and later ones by make_stored_runs.py.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "cli/results.hpp"
#include "core/files.hpp"
#include "formats/safetensors.hpp"

namespace levin::testing {
namespace {

using formats::Json;
using ::testing::HasSubstr;
using ::testing::Not;

class StoredFormats : public ::testing::Test {
 protected:
  explicit StoredFormats(const std::string& fixtures = "tests/fixtures") {
    std::filesystem::copy(source_dir() / fixtures, folder.path(), std::filesystem::copy_options::recursive);
  }

  Outcome levin(const Words& arguments, const std::string& input = "") const {
    return run_levin(arguments + Words{"--precision=32", "--threads=1", "--accelerator=cpu", "--json"},
                     {.input = input, .folder = folder.path()});
  }

  TempDir folder;
};

TEST_F(StoredFormats, APretrainingRunResumes) {
  const Words command{"pretrain",       "--input=letters.txt", "--model=bert", "--steps=6",
                      "--batch-size=4", "--seq-length=16",     "--lr=1e-2",    "--output"};
  const Outcome resumed = levin(command + Words{"pretrain_version_1"});
  EXPECT_THAT(resumed.err, HasSubstr("resuming from step 1 "));
  const Outcome unbroken = levin(command + Words{"unbroken", "--recipe=classic", "--validation-fraction=0"});
  EXPECT_NEAR(metric(json_of(resumed), "loss"), metric(json_of(unbroken), "loss"), 1e-3);
}

TEST_F(StoredFormats, AFinetuningRunResumesUnderTheRecipeThatItBeganWith) {
  const Outcome resumed = levin({"finetune", "--train=letters.csv", "--validation=letters.csv",
                                 "--model=bert", "--output=finetune_version_1"});
  EXPECT_THAT(resumed.err, HasSubstr("resuming from step 1 "));
  // As release 0.1 itself ends this run.
  EXPECT_NEAR(metric(json_of(resumed), "loss"), 0.64451253, 1e-3);
  const auto answer = json_of(levin({"predict", "--model=finetune_version_1", "--input=-"}, "a b c\n"));
  EXPECT_NEAR(answer.get<formats::JsonObject>("scores").get<double>("late"), 0.29610997, 1e-3);
}

TEST_F(StoredFormats, ASearchGoesOnWithItsRatesAndRecipe) {
  const Outcome resumed = levin({"finetune", "--train=letters.csv", "--validation=letters.csv",
                                 "--model=bert", "--output=search_version_1"});
  EXPECT_THAT(resumed.err, HasSubstr("resuming from step 1 "));
  const auto trials = json_of(resumed).get<std::vector<formats::JsonObject>>("search");
  ASSERT_EQ(trials.size(), 2);
  EXPECT_EQ(trials[1].get<double>("lr"), 0.01);
  EXPECT_NEAR(metric(json_of(resumed), "loss"), 0.54036558, 1e-3);  // As release 0.1 itself ends it.
}

TEST_F(StoredFormats, AModelFolderGivesTheAnswerThatItGaveThen) {
  const auto answer = json_of(levin({"predict", "--model=finetune_version_1/model", "--input=-"}, "a b c\n"));
  EXPECT_NEAR(answer.get<formats::JsonObject>("scores").get<double>("late"), 0.51866984, 1e-5);
}

TEST_F(StoredFormats, AModelFolderOfANewerVersionIsRefusedByName) {
  const char* file = "finetune_version_1/model/config.json";
  std::string config = read_file(folder / file);
  folder.write(file, config.replace(config.find(R"("version": 1)"), 12, R"("version": 2)"));
  EXPECT_THAT(refusal_in(levin({"embed", "--model=finetune_version_1"})),
              HasSubstr("config.json has format version 2"));
}

/// The parameter names a run in runs.json, and the folder that holds it both stopped and finished.
class StoredRun : public StoredFormats, public ::testing::WithParamInterface<const char*> {
 protected:
  StoredRun() : StoredFormats("tests/fixtures/release_0.2") {}

  Words command(const std::string& key) const {
    return formats::split_plainly(record.at(key).get<std::string>(), ' ');
  }

  Outcome train(const std::string& stage) const {
    return levin(command("train") + Words{"--output", runs / stage});
  }

  // A later release may add members to an answer.
  void expect_the_released_answer(const std::string& stage) const {
    const Outcome outcome = levin(command("ask") + Words{"--model", runs / stage});
    ASSERT_EQ(outcome.status, 0) << outcome;
    const Json answer = Json::parse(outcome.out).flatten();
    const Json released = record.at("answer").flatten();
    for (const auto& [place, value] : released.items()) {
      ASSERT_TRUE(answer.contains(place)) << place << " is not in " << outcome.out;
      if (value.is_number()) {
        EXPECT_NEAR(answer.at(place).get<double>(), value.get<double>(), 1e-4) << place;
      } else {
        EXPECT_EQ(answer.at(place), value) << place;
      }
    }
  }

  // Processors round in different ways. Some biases have no gradient but that rounding, which Adam enlarges.
  void expect_the_released_weights(const std::string& stage) const {
    const auto weights = formats::read_safetensors(runs / stage / "model/model.safetensors").tensors;
    ASSERT_EQ(weights.size(), released_weights.size());
    for (const auto& [name, released] : released_weights) {
      const auto values = weights.at(name).values<float>();
      const auto expected = released.values<float>();
      ASSERT_EQ(values.size(), expected.size()) << name;
      float scale = 1;
      float difference = 0;
      for (std::size_t i = 0; i < values.size(); ++i) {
        ASSERT_TRUE(std::isfinite(values[i])) << name;
        scale = std::max(scale, std::abs(expected[i]));
        difference = std::max(difference, std::abs(values[i] - expected[i]));
      }
      EXPECT_LT(difference / scale, name.ends_with("bias") ? 5e-4 : 2e-5) << name;
    }
  }

  void expect_to_finish_as_released(const std::string& stage) const {
    const Outcome outcome = train(stage);
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("resuming from step 3 "));
    expect_the_released_weights(stage);
    expect_the_released_answer(stage);
  }

  Json record = formats::read_json(folder / "runs.json").at(GetParam());
  std::filesystem::path runs = folder / GetParam();
  std::map<std::string, Array> released_weights =
      formats::read_safetensors(runs / "finished/model/model.safetensors").tensors;
};

TEST_P(StoredRun, AFinishedModelGivesTheAnswerThatItGaveThen) {
  expect_the_released_answer("finished");
  expect_the_released_answer("finished/model");
}

TEST_P(StoredRun, AFinishedRunAcceptsItsCommandAgainAndKeepsItsModel) {
  const Outcome outcome = train("finished");
  EXPECT_EQ(json_of(outcome).get<std::string>("status"), "finished");
  EXPECT_THAT(outcome.err, Not(HasSubstr("step 6/6")));
  expect_the_released_weights("finished");
  expect_the_released_answer("finished");
}

TEST_P(StoredRun, AStoppedRunFinishesWithTheWeightsOfAnUnbrokenOne) {
  expect_to_finish_as_released("stopped");
}

INSTANTIATE_TEST_SUITE_P(EachTask, StoredRun,
                         ::testing::Values("classification", "regression", "search", "multi_label", "tagging",
                                           "question_answering", "embedding", "classic_pretraining",
                                           "modern_pretraining"),
                         [](const auto& info) { return info.param; });

class StoredRefit : public StoredRun {};

TEST_P(StoredRefit, FinishesWithTheWeightsOfAnUnbrokenOne) {
  expect_to_finish_as_released("stopped_in_refit");
}

INSTANTIATE_TEST_SUITE_P(Classification, StoredRefit, ::testing::Values("classification"));

}  // namespace
}  // namespace levin::testing
