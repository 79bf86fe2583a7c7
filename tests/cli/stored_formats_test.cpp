// Folders that a released version wrote must open and resume in every later one. A new version of a format
// adds fixtures beside these, made in tests/fixtures by the commands below with `--max-time 0.000001s`.

#include <gmock/gmock.h>

#include "cli/results.hpp"
#include "core/files.hpp"

namespace levin::testing {
namespace {

using ::testing::HasSubstr;

class StoredFormats : public ::testing::Test {
 protected:
  StoredFormats() {
    std::filesystem::copy(source_dir() / "tests/fixtures", folder.path(),
                          std::filesystem::copy_options::recursive);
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
  EXPECT_NEAR(metric(json_of(resumed), "loss"), metric(json_of(levin(command + Words{"unbroken"})), "loss"),
              1e-3);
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

}  // namespace
}  // namespace levin::testing
