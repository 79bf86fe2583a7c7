// What runs do to model folders, checkpoints and inputs.

#include <algorithm>
#include <csignal>
#include <map>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/field_support.hpp"
#include "levin/models/files.hpp"
#include "levin/tasks/classification.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// By name, a hash of each file.
using Files = std::map<std::string, std::size_t>;

std::string pairs(int count) {
  std::string text = "query,passage\n";
  for (int row = 0; row < count; ++row)
    text += fmt::format("{0:c} {1:c},{1:c} {0:c} z\n", 'a' + row % 6, 'm' + row / 6);
  return text;
}

class ModelFolders : public FieldCase {
 protected:
  ModelFolders() {
    folder.write("pairs.csv", pairs(48));
    folder.write("corpus.txt", letter_corpus());
  }

  Words job(const Words& words) const {
    return words + Words{"--model", model, "--steps=4", "--batch-size=8", "--seq-length=16"};
  }

  /// Without hidden ones.
  Files files_in(const fs::path& place) const {
    Files files;
    std::error_code absent;
    for (const auto& entry : fs::recursive_directory_iterator(folder / place, absent)) {
      const std::string name = entry.path().lexically_relative(folder / place);
      if (entry.is_regular_file() && !name.starts_with('.'))
        files[name] = std::hash<std::string>()(read_file(entry.path()));
    }
    return files;
  }

  std::uintmax_t bytes_in(const fs::path& place) const {
    std::uintmax_t bytes = 0;
    for (const auto& entry : fs::recursive_directory_iterator(folder / place))
      bytes += entry.path().extension() == ".safetensors" ? entry.file_size() : 0;
    return bytes;
  }

  void edit(const fs::path& place) {
    folder.write(place / "config.json", read_file(folder / place / "config.json") + ' ');
  }

  Words classify = job({"finetune", "--task=classification", "--train=t.csv", "--lr=1e-3"});
  Words embed = job({"finetune", "--task=embedding", "--train=pairs.csv", "--lr=1e-3"});
  Words search = job({"finetune", "--task=classification", "--train=t.csv", "--lr=2e-3", "--lr=1e-2"});
  Words pretrain = job({"pretrain", "--input=corpus.txt"});
  Words in_run{"--output=run"};
  Words stopped{"--max-time=0.000001s"};
};

class EachKindOfRun : public ModelFolders, public ::testing::WithParamInterface<std::string> {
 protected:
  Words command = (GetParam() == "search" ? search : GetParam() == "pretrain" ? pretrain : classify) + in_run;
};

TEST_P(EachKindOfRun, KeepsOneModelAndRepeatsItsResultWithoutTraining) {
  const auto first = result_of(command);
  EXPECT_EQ(bytes_in("run"), bytes_in("run/model"));
  const Files before = files_in("run/model");
  const Outcome again = levin(command + Words{"--json"});
  EXPECT_THAT(again.err, Not(HasSubstr("step ")));
  for (const std::string& key : first.keys()) {
    if (key == "compiled") continue;
    EXPECT_EQ(json_of(again).json().at(key), first.json().at(key)) << key;
  }
  EXPECT_EQ(files_in("run/model"), before);
  EXPECT_THAT(refusal(command + Words{"--steps=8"}),
              AllOf(HasSubstr("--steps was 4"), HasSubstr("--model run/model")));
  EXPECT_THAT(refusal(command + Words{"--precision=bf16-mixed", "--seed=1"}), HasSubstr("--seed was 0"));

  result_of(command + Words{"--model-output=copy"});
  EXPECT_EQ(files_in("copy"), before);
  fs::remove_all(folder / "copy");
  fs::remove_all(folder / "run/model");
  EXPECT_THAT(refusal(command), HasSubstr("no longer in"));
}

TEST_P(EachKindOfRun, KeepsItsCheckpointsIfAskedAndThenMakesAMissingModelAgain) {
  result_of(command + stopped + Words{"--keep-checkpoints=1"});
  result_of(command);
  EXPECT_GT(bytes_in("run"), 3 * bytes_in("run/model"));
  const Files before = files_in("run/model");
  fs::remove_all(folder / "run/model");
  result_of(command);
  EXPECT_EQ(files_in("run/model"), before);
}

TEST_P(EachKindOfRun, LeavesAnEditedModelAlone) {
  result_of(command + Words{"--keep-checkpoints=1"});
  edit("run/model");
  const Files edited = files_in("run/model");
  EXPECT_THAT(warnings_in(levin(command + Words{"--json"})), Contains(HasSubstr("is left as it is")));
  EXPECT_THAT(refusal(command + Words{"--start-over"}), HasSubstr("run/model has been changed or replaced"));
  EXPECT_EQ(files_in("run/model"), edited);
}

TEST_P(EachKindOfRun, KeepsTheOldModelUntilTheNewOneIsComplete) {
  result_of(command);
  const Files old = files_in("run/model");
  const Words longer = command + Words{"--steps=6"};
  EXPECT_THAT(levin(longer + stopped + Words{"--start-over"}).out, HasSubstr("is in run/unfinished-model"));
  EXPECT_EQ(files_in("run/model"), old);
  EXPECT_THAT(levin({"embed", "--model=run"}, "a\n").err, HasSubstr("run/model is not its final one"));
  fs::copy(folder / "run/unfinished-model", folder / "copy");
  EXPECT_THAT(levin({"embed", "--model=copy"}, "a\n").err,
              HasSubstr("unfinished: its run was stopped at step 1"));

  result_of(longer);
  result_of(longer + Words{"--output=unbroken"});
  EXPECT_EQ(files_in("run/model"), files_in("unbroken/model"));
  EXPECT_EQ(bytes_in("run"), bytes_in("run/model"));
  EXPECT_THAT(levin({"embed", "--model=run"}, "a\n").err, Not(HasSubstr("unfinished")));
}

TEST_P(EachKindOfRun, IsUnfinishedWhereverItIsLoaded) {
  result_of(command + stopped);
  EXPECT_FALSE(exists(folder / "run/model"));
  for (const Words& use :
       {Words{"embed"}, Words{"tokenize"},
        Words{"finetune", "--train=t.csv", "--steps=1", "--seq-length=16", "--output=next"}}) {
    const Outcome outcome = run_levin(use + Words{"--model=run"}, launch("a\n"));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("run/unfinished-model is unfinished"));
  }
  EXPECT_THAT(read_file(folder / "next/model/config.json"), Not(HasSubstr("unfinished")));
  EXPECT_THAT(refusal({"embed", "--model=run/model"}), HasSubstr("or name run/unfinished-model"));
}

TEST_P(EachKindOfRun, DoesNotReplaceTheModelOfAnotherRun) {
  const Words shared{"--model-output=shared"};
  result_of(command + shared + stopped);
  result_of(embed + shared + Words{"--output=other"});
  const Files others = files_in("shared");
  EXPECT_THAT(refusal(command + shared), HasSubstr("shared/config.json is there already"));
  result_of(command + Words{"--model-output=own"});
  EXPECT_EQ(files_in("shared"), others);
  EXPECT_EQ(levin({"embed", "--model=run"}, "a\n").out, levin({"embed", "--model=own"}, "a\n").out);
}

TEST_P(EachKindOfRun, DoesNotMoveIntoAModelsFolder) {
  fs::copy(classifier, folder / "run");
  const Files before = files_in("run");
  EXPECT_THAT(refusal(command), HasSubstr("run holds a model"));
  EXPECT_EQ(files_in("run"), before);
}

TEST_P(EachKindOfRun, DoesNotTakeTheCheckpointsOfAnotherRun) {
  result_of(command + stopped + Words{"--checkpoint-dir=disk"});
  const Files before = files_in("disk");
  for (const Words& flags : {Words{}, Words{"--seed=1"}, Words{"--start-over"}}) {
    EXPECT_THAT(refusal(command + flags + Words{"--output=new", "--checkpoint-dir=disk/"}),
                AllOf(HasSubstr("the checkpoints of the run in " + fs::canonical(folder / "run").string()),
                      Not(HasSubstr("--start-over"))));
  }
  EXPECT_EQ(files_in("disk"), before);
  EXPECT_FALSE(exists(folder / "new/run.json"));
  result_of(command + Words{"--checkpoint-dir=disk"});
  EXPECT_THAT(files_in("disk"), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Kinds, EachKindOfRun, ::testing::Values("refit", "search", "pretrain"),
                         [](const auto& info) { return info.param; });

TEST_F(ModelFolders, TheUsualFolderOfCheckpointsHasAnOwnerToo) {
  result_of(classify + in_run + stopped);
  EXPECT_THAT(refusal(classify + Words{"--output=new", "--checkpoint-dir=run/checkpoints", "--start-over"}),
              HasSubstr("the checkpoints of the run in"));
  EXPECT_THAT(levin(classify + in_run).err, HasSubstr("resuming from step 1 "));
}

TEST_F(ModelFolders, AModelFromBeforeStartingOverDoesNotPassForTheFinalOne) {
  result_of(classify + in_run + Words{"--model-output=first"});
  result_of(embed + in_run + Words{"--start-over"});
  result_of(embed + in_run + Words{"--model-output=first"});
  EXPECT_EQ(files_in("first"), files_in("run/model"));
}

TEST_F(ModelFolders, AFinishedRunKnowsOtherRows) {
  result_of(classify + in_run);
  folder.write("t.csv", read_file(table) + "a b,=late\n");
  EXPECT_THAT(refusal(classify + in_run), HasSubstr("holds a run with other settings"));
}

TEST_F(ModelFolders, StartingOverWithAnotherTaskLeavesNothingOfTheOldRun) {
  const Words last = classify + Words{"--validation-fraction=0.2"};
  result_of(last + Words{"--output=fresh"});
  const auto names_in = [&](const char* run) {
    Words names;
    for (const auto& entry : fs::recursive_directory_iterator(folder / run)) {
      if (entry.path().extension() != ".levin")
        names.push_back(entry.path().lexically_relative(folder / run));
    }
    std::ranges::sort(names);
    return names;
  };
  for (const Words& first : {embed + Words{"--keep-checkpoints=1"}, pretrain}) {
    result_of(first + in_run + Words{"--start-over"});
    result_of(last + in_run + Words{"--start-over"});
    EXPECT_EQ(files_in("run/model"), files_in("fresh/model"));
    EXPECT_EQ(names_in("run"), names_in("fresh"));
  }
  folder.write("run/model/README.md", "mine");
  result_of(embed + in_run + Words{"--start-over"});
  EXPECT_EQ(read_file(folder / "run/model/README.md"), "mine");
}

TEST_F(ModelFolders, TheHashesOfTheRowsStayAsLongAsTheirModel) {
  result_of(classify + in_run);
  result_of(pretrain + in_run + stopped + Words{"--start-over"});
  EXPECT_FALSE(result_of({"evaluate", "--model=run", "--input=t.csv"}).get<bool>("held_out"));
  result_of(pretrain + in_run);
  EXPECT_FALSE(exists(folder / "run/rows.hashes"));
}

TEST_F(ModelFolders, AnUnfinishedModelKnowsItsRows) {
  result_of(classify + in_run + stopped);
  EXPECT_GT(result_of({"evaluate", "--model=run/unfinished-model", "--input=t.csv"}).get<int>("seen"), 0);
}

TEST_F(ModelFolders, AnUnfinishedModelSaysSoToAProgramEvenAfterItIsSavedAgain) {
  result_of(classify + in_run + stopped);
  models::SavedModel::load(folder / "run/unfinished-model").save(folder / "copy");
  const auto copy = models::SavedModel::load(folder / "copy");
  EXPECT_EQ(models::unfinished_reason(copy), "its run was stopped at step 1");
  EXPECT_EQ(models::unfinished_reason(models::SavedModel::load(model)), "");
  Words warnings;
  const tasks::Classifier loaded(copy,
                                 {.on_warning = [&](const std::string& text) { warnings.push_back(text); }});
  EXPECT_THAT(warnings, Contains(HasSubstr("copy is unfinished")));
}

TEST_F(ModelFolders, AModelWhoseReplacementWasKilledLoadsAndSaysThatOthersCannotOpenIt) {
  fs::create_directory(folder / "killed");
  fs::copy(classifier, folder / "killed/.levin-new");
  const Outcome outcome = levin({"embed", "--model=killed"}, "a\n");
  EXPECT_EQ(outcome.out, levin({"embed", "--model", classifier}, "a\n").out);
  EXPECT_THAT(outcome.err, HasSubstr("other programs cannot open it"));
}

TEST_F(ModelFolders, TheFinishedRunOfAnOlderReleaseLeavesItsEditedModelAlone) {
  fs::copy(source_dir() / "tests/fixtures/release_0.2", folder.path(),
           fs::copy_options::recursive | fs::copy_options::overwrite_existing);
  edit("classification/finished/model");
  const Files edited = files_in("classification/finished/model");
  result_of({"finetune", "--model=bert", "--train=classes.csv", "--output=classification/finished"});
  EXPECT_EQ(files_in("classification/finished/model"), edited);
  for (const char* name : {"classification/stopped", "classification/stopped_in_refit/model"})
    EXPECT_THAT(levin({"embed", "--model", name}, "a\n").err, HasSubstr("is unfinished"));
}

TEST_F(ModelFolders, NoOutputReplacesAnInputUnderAnyName) {
  result_of(classify + in_run);
  printed_by(
      "echo a b >texts; echo 'threads = 1' >flags; cp texts t.txt; mkdir s; cp texts s/sentences-00000.txt\n"
      "ln -s texts link; ln texts hard; ln -s run/model/model.safetensors weights.npy; ln -s t.txt "
      "t.tfrecord\n"
      "ln -s run/model/config.json config.csv; cp run/model/vocab.txt v; ln -s v v.tfrecord\n"
      "mkdir -p hub/models--a--b/blobs; cp texts hub/models--a--b/blobs/1");
  const Files before = files_in("");
  for (const char* command :
       {"embed --model run --input texts --output texts",
        "embed --model run --input texts --output link",
        "embed --model run --input hard --output ./texts",
        "embed --model run --output texts <texts",
        "embed --model run --input texts >>texts",
        "embed --model run --input texts --output weights.npy",
        "embed --model run --input texts --config flags --output flags",
        "embed --model a/b --input texts --output hub/models--a--b/blobs/1",
        "predict --model run --input t.csv --output t.csv",
        "predict --model run --input t.txt --output config.csv",
        "vocab --input 'te*' --output link",
        "vocab --input s --output s/sentences-00000.txt",
        "split --input t.txt s/sentences-00000.txt --output s",
        "split --input t.txt s --output s",
        "prepare --input t.txt --vocab v --output t.tfrecord",
        "prepare --input t.txt --vocab v --output v.tfrecord",
        "prepare --input t.txt --model run --output run/model",
        "plan --model-size tiny --config flags --emit-stablehlo flags",
        "check --config flags --output flags",
        "finetune --model $BERT --train run/metrics.csv --output run --start-over",
        "pretrain --input corpus.txt --vocab run/model/vocab.txt --output run --start-over"}) {
    EXPECT_THAT(refusal_in(shell(std::string("HF_HUB_OFFLINE=1 levin ") + command)),
                HasSubstr("would be written over"))
        << command;
  }
  EXPECT_EQ(files_in(""), before);
  printed_by(
      "set -e; for _ in 1 2; do levin embed --model run --input texts --output run/model/v.npy\n"
      "mkdir -p d; cp texts d; levin split --input d --output d/out; done");
}

/// Random commands, faults and edits over two runs and three model folders.
class RandomHistory : public ModelFolders, public ::testing::WithParamInterface<int> {
 protected:
  struct Place {
    Files model;
    std::string owner;    // The run that saved it. An edit makes it the user's.
    bool may_go = false;  // That run has been told to start over since.
  };

  std::size_t draw(std::size_t count) { return random::draw64(GetParam(), draws_++) % count; }

  // As Levin reads it. Other programs must find the same model, the one before it, or no config.
  Files model_in(const std::string& place) const {
    Files plain = files_in(place);
    if (!exists(folder / place / ".levin-new/config.json")) return plain;
    Files hidden = files_in(fs::path(place) / ".levin-new");
    EXPECT_TRUE(!plain.contains("config.json") || plain == hidden || plain == places.at(place).model)
        << place;
    return hidden;
  }

  Outcome run_with_fault(const Words& command, std::chrono::microseconds usual_time) {
    const std::size_t fault = draw(6);
    Process process(command + (fault == 0 ? stopped : Words{}) +
                        Words{"--accelerator=cpu", "--threads=1", "--precision=32", "--checkpoint-every=2"},
                    launch());
    if (fault >= 1 && fault <= 3) {
      std::this_thread::sleep_for(usual_time * static_cast<int>(draw(100)) / 100);
      process.signal(fault == 1 ? SIGTERM : SIGKILL);
    }
    return process.wait();
  }

  void train(std::size_t kind) {
    const std::string run = draw(2) == 0 ? "a" : "b";
    const std::string target = draw(3) == 0 ? "shared" : run + "/model";
    const bool starts_over = draw(2) == 0;
    const Words command = jobs[kind] + Words{"--output", run, "--model-output", target} +
                          (starts_over ? Words{"--start-over"} : Words{});
    const Outcome outcome = run_with_fault(command, times[kind]);
    SCOPED_TRACE(::testing::Message() << ::testing::PrintToString(command) << outcome);
    EXPECT_THAT(outcome.status, ::testing::AnyOf(0, 2, 128 + SIGTERM, -SIGTERM, -SIGKILL));
    for (auto& [name, place] : places) {
      if (starts_over && outcome.status != 2 && place.owner == run) place.may_go = true;
      const Files now = model_in(name);
      if (now == place.model) continue;
      EXPECT_EQ(name, target);
      EXPECT_EQ(now, unbroken[kind]) << "a mix, or an unfinished model";
      EXPECT_TRUE(place.model.empty() || (place.owner == run && place.may_go)) << "a model is lost";
      place = {now, run};
      ++saves;
    }
    const bool is_finished = outcome.status == 0 && outcome.out.find("Finished") != std::string::npos;
    EXPECT_TRUE(!is_finished || places[target].model == unbroken[kind] ||
                outcome.err.find("is left as it is") != std::string::npos);
  }

  void act_as_user() {
    auto& [name, place] = *std::next(places.begin(), static_cast<std::ptrdiff_t>(draw(places.size())));
    if (place.model.empty() || exists(folder / name / ".levin-new")) return;
    if (place.owner == "the user") {
      fs::remove_all(folder / name);
      place = {};
    } else {
      edit(name);
      place = {files_in(name), "the user"};
    }
  }

  std::vector<Words> jobs{classify + Words{"--seed=0"}, classify + Words{"--seed=1"}, embed, search,
                          pretrain};
  std::vector<Files> unbroken;
  std::vector<std::chrono::microseconds> times;
  std::map<std::string, Place> places{{"a/model", {}}, {"b/model", {}}, {"shared", {}}};
  int saves = 0;

 private:
  std::uint64_t draws_ = 0;
};

TEST_P(RandomHistory, LosesNoCompleteModelAndMixesNone) {
  for (const Words& command : jobs) {
    const auto start = std::chrono::steady_clock::now();
    result_of(command + in_run + Words{"--checkpoint-every=2"});
    times.push_back(std::chrono::ceil<std::chrono::microseconds>(std::chrono::steady_clock::now() - start));
    unbroken.push_back(files_in("run/model"));
    fs::remove_all(folder / "run");
  }
  std::size_t kind = 0;
  for (int turn = 0; (turn < 40 || saves < 3) && !HasFailure(); ++turn) {
    ASSERT_LT(turn, 500) << "no run gets to save a model";
    if (draw(2) == 0) kind = draw(jobs.size());
    draw(6) == 0 ? act_as_user() : train(kind);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomHistory, ::testing::Range(0, 3));

}  // namespace
}  // namespace levin::testing
