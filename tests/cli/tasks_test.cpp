// `finetune`, `evaluate` and `predict` for the tasks beside classification.

#include <gmock/gmock.h>

#include <csignal>

#include "cli/field_support.hpp"
#include "formats/safetensors.hpp"

namespace levin::testing {
namespace {

using formats::JsonObject;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Pointwise;

std::string filler(int row, int place) { return {static_cast<char>('a' + random::draw(row, place) % 12)}; }

std::string fillers(int row, int count, int first_place = 0) {
  std::string text;
  for (int i = 0; i < count; ++i) text += filler(row, first_place + i) + ' ';
  return text;
}

// In each file the letters from x on are what matters, among others that do not.
std::string labels_file(int count) {
  std::string text = "text,labels\n";
  for (int row = 0; row < count; ++row) {
    const std::array cells{"x,ex", "y,why", "x y,\"ex,why\"", "a,"};
    text += fillers(row, 4) + cells[row % 4] + '\n';
  }
  return text;
}

std::string tags_file(int count) {
  std::string text;
  for (int row = 0; row < count; ++row) {
    for (int i = 0, length = 6 + row % 16; i < length; ++i)
      text += i == static_cast<int>(random::draw(row, 99) % length)
                  ? (row % 2 == 0 ? "x B-EX\ny I-EX\n" : "z B-ZED\n")
                  : filler(row, i) + " O\n";
    text += '\n';
  }
  return text;
}

std::string questions_file(int count) {
  std::string text = "question,context,answer\n";
  for (int row = 0; row < count; ++row)
    text += "q," + fillers(row, 1 + row % 23) + (row % 4 == 0 ? "" : "x y ") + fillers(row, 3, 50) +
            (row % 4 == 0 ? ",\n" : ",x y\n");
  return text;
}

std::string pairs_file(int count) {
  std::string text = "query,passage\n";
  for (int row = 0; row < count; ++row) {
    const std::string shared = fmt::format("{:c} {:c}", 'm' + row % 7, 't' + row / 7 % 7);
    text += fillers(row, 3) + shared + ',' + shared + ' ' + fillers(row, 3, 50) + '\n';
  }
  return text;
}

struct Job {
  std::string task, file;
  std::string (*contents)(int);
  std::string metric, section;
  double least;
  double least_gain;    // Over the baseline, which for the tags is perfect already.
  std::string warning;  // For a model that has learnt nothing.

  friend std::ostream& operator<<(std::ostream& stream, const Job& job) { return stream << job.task; }
};

std::vector<Job> jobs() {
  return {{"multi-label", "labels.csv", labels_file, "micro_f1", "Thresholds", 0.9, 0.4,
           "no better than its baseline"},
          {"tagging", "tags.txt", tags_file, "f1", "Kinds of entity", 0.9, 0, "never finds"},
          {"question-answering", "questions.csv", questions_file, "f1", "Sorts of answer", 0.9, 0.4,
           "most answers are wrong"},
          {"embedding", "pairs.csv", pairs_file, "mrr", "Texts that find another first", 0.45, 0.4,
           "no better than its baseline"}};
}

void expect_estimate(const JsonObject& result, const std::string& name, double value) {
  const auto estimate = result.get<JsonObject>("estimate");
  EXPECT_EQ(estimate.get<std::string>("metric"), name);
  EXPECT_EQ(estimate.get<double>("value"), value);
  EXPECT_LT(estimate.get<double>("low"), value);
  EXPECT_GE(estimate.get<double>("high"), value);
}

class TaskCommand : public FieldCase {
 protected:
  TaskCommand() {
    for (const Job& job : jobs()) folder.write(job.file, job.contents(240));
  }

  Words tune(const Job& job, const std::string& output = "run") const {
    return {"finetune", "--model", model, "--task", job.task, "--train", job.file, "--output", output};
  }

  JsonObject answer_to(const std::string& input, const Words& flags = {}) const {
    return json_of(levin(Words{"predict", "--model", "run", "--input", "-"} + flags, input));
  }

  Words well{"--lr", "5e-3", "--epochs", "12", "--validation-fraction", "0.1"};
};

class EachTask : public TaskCommand, public ::testing::WithParamInterface<Job> {};

TEST_P(EachTask, LearnsAndIsEvaluatedAsTheTaskOfItsModel) {
  const Job& job = GetParam();
  const JsonObject result = result_of(tune(job) + well);
  EXPECT_GT(metric(result, "val_" + job.metric), job.least);
  EXPECT_GE(metric(result, "val_" + job.metric) - metric(result.get<JsonObject>("baseline"), job.metric),
            job.least_gain);
  EXPECT_THAT(read_file(folder / "run/report.html"), HasSubstr(job.section));

  const JsonObject evaluation = result_of({"evaluate", "--model", "run", "--input", job.file});
  EXPECT_GT(metric(evaluation, job.metric), job.least);
  expect_estimate(result, job.metric, metric(result, "val_" + job.metric));
  expect_estimate(evaluation, job.metric, metric(evaluation, job.metric));
  EXPECT_EQ(evaluation.get<int>("examples") + evaluation.get<int>("seen"), 240);
  const std::string piped = printed_by(fmt::format(
      "cat {} | levin evaluate --model run --input /dev/stdin --precision 32 --accelerator cpu --json",
      job.file));
  EXPECT_EQ(metric(JsonObject::parse(piped, "the result"), job.metric), metric(evaluation, job.metric));
}

TEST_P(EachTask, ResumesToTheSameBytesAfterAKillInEachRun) {
  const Words flags{"--dropout", "0.1", "--steps", "60", "--checkpoint-every", "5"};
  EXPECT_TRUE(result_of(tune(GetParam(), "whole") + flags).get<bool>("refit"));
  for (const char* checkpoints : {"run/checkpoints", "run/refit/checkpoints"}) {
    Process process(tune(GetParam()) + flags + Words{"--accelerator=cpu", "--threads=1", "--precision=32"},
                    launch());
    ASSERT_TRUE(process.wait_until(
        [&] { return is_present(folder / checkpoints) && !is_empty(folder / checkpoints); }));
    process.signal(SIGKILL);
    process.wait();
  }
  result_of({"finetune", "--model", model, "--train", GetParam().file, "--output", "run"});
  EXPECT_TRUE(weights_in("run") == weights_in("whole"));
  EXPECT_EQ(read_file(folder / "run/model/config.json"), read_file(folder / "whole/model/config.json"));
}

TEST_P(EachTask, HasTheSameLossesAndWeightsInPartsOnDevicesAndAmongWorkers) {
  const auto train = [&](const std::string& output, const Words& flags) {
    json_of(run_levin(
        tune(GetParam(), output) + flags +
            Words{"--steps=3", "--batch-size=11", "--dropout=0.1", "--optimizer=sgd", "--lr=0.1",
                  "--log-every=1", "--validation-fraction=0.05", "--precision=32", "--threads=1", "--json"},
        launch()));
    return logged_losses(folder / output);
  };
  const std::vector<double> whole = train("whole", {"--accelerator=cpu"});
  ASSERT_EQ(whole.size(), 3);
  for (const Words& flags :
       {Words{"--accelerator=cpu", "--accumulate=2"}, Words{"--accelerator=cpu", "--accumulate=4"},
        Words{"--accelerator=cpu", "--workers=2"},
        Words{"--accelerator=cpu", "--workers=2", "--accumulate=2"},
        Words{"--accelerator=xla-cpu", "--devices=2"}}) {
    SCOPED_TRACE(::testing::PrintToString(flags));
    EXPECT_THAT(train("parts", flags + Words{"--start-over"}), Pointwise(DoubleNear(1e-4), whole));
    const auto due = formats::read_safetensors(folder / "whole/model/model.safetensors").tensors;
    for (const auto& [name, values] :
         formats::read_safetensors(folder / "parts/model/model.safetensors").tensors) {
      const auto list = [](const Array& array) {
        return std::vector(array.values<float>().begin(), array.values<float>().end());
      };
      if (name.starts_with("classifier") && GetParam().task == "multi-label")
        continue;  // It is saved 2,048 times as large.
      EXPECT_THAT(list(values), Pointwise(::testing::FloatNear(1e-4), list(due.at(name)))) << name;
    }
  }
}

TEST_P(EachTask, SearchesAmongRates) {
  const JsonObject result =
      result_of(tune(GetParam()) + Words{"--lr", "1e-7", "5e-3", "--epochs=6", "--validation-fraction=0.1"});
  const auto trials = result.get<std::vector<JsonObject>>("search");
  ASSERT_EQ(trials.size(), 2);
  EXPECT_TRUE(trials[1].get<bool>("kept") || GetParam().task == "multi-label")
      << "which a probe alone solves";
  EXPECT_NEAR(result_of({"evaluate", "--model", "run", "--input", GetParam().file}).get<int>("seen"), 216, 3);
}

TEST_P(EachTask, GivesFiguresOnlyOfRowsThatItHasNotTrainedOn) {
  const Job& job = GetParam();
  folder.write("more_" + job.file, job.contents(300));
  const JsonObject first = result_of(tune(job) + Words{"--steps=1", "--validation", "more_" + job.file});
  EXPECT_NEAR(first.get<int>("seen"), 243, 3);

  const JsonObject evaluation = result_of({"evaluate", "--model", "run", "--input", "more_" + job.file});
  EXPECT_EQ(evaluation.get<int>("seen"), first.get<int>("seen"));
  EXPECT_EQ(evaluation.get<int>("examples"), 300 - first.get<int>("seen"));

  std::filesystem::copy(folder / "run/model", folder / "copy", std::filesystem::copy_options::recursive);
  for (const std::string start : {"run", "copy"}) {
    const JsonObject again = result_of({"finetune", "--model", start, "--task", job.task, "--train", job.file,
                                        "--steps=1", "--output", "after_" + start});
    EXPECT_FALSE(again.get<bool>("held_out")) << start;
    EXPECT_FALSE(again.get<JsonObject>("metrics").has("val_" + job.metric)) << start;
  }
}

TEST_P(EachTask, IsNamedWhereItsFileIsGivenToAnotherTask) {
  for (const char* task : {"classification", "multi-label", "tagging", "question-answering", "embedding"}) {
    Job other = GetParam();
    // Questions and their contexts are pairs too.
    if (other.task == task || (other.task == "question-answering" && std::string(task) == "embedding"))
      continue;
    other.task = task;
    EXPECT_THAT(levin(tune(other, task) + Words{"--steps=1"}).err, HasSubstr("task " + GetParam().task))
        << task;
  }
}

INSTANTIATE_TEST_SUITE_P(Tasks, EachTask, ::testing::ValuesIn(jobs()), [](const auto& info) {
  std::string name = info.param.task;
  std::erase(name, '-');
  return name;
});

TEST_F(TaskCommand, SeveralLabelsAreThoseAboveTheirSavedThresholds) {
  result_of(tune(jobs()[0]) + well);
  EXPECT_THAT(answer_to("a x b y\n").get<Words>("labels"), ::testing::UnorderedElementsAre("ex", "why"));
  EXPECT_THAT(answer_to("a c b d a\n").get<Words>("labels"), ElementsAre());
  EXPECT_THAT(answer_to("a b y\n", {"--top=1"}).get<JsonObject>("scores").keys(), ElementsAre("why"));
  const auto saved = JsonObject::read(folder / "run/model/config.json").get<JsonObject>("levin");
  EXPECT_EQ(saved.get<std::vector<double>>("thresholds").size(), 2);

  result_of({"predict", "--model", "run", "--input", "labels.csv", "--output", "out.csv"});
  EXPECT_THAT(lines_of(read_file(folder / "out.csv"))[0],
              HasSubstr("text,labels,prediction,score_ex,score_why"));
}

TEST_F(TaskCommand, EntitiesAreFoundToTheEndOfATextLongerThanTheModel) {
  result_of(tune(jobs()[1]) + well);
  const auto entities =
      answer_to("😀 " + repeated("à b c d e f g X  y ", 40) + '\n').get<std::vector<JsonObject>>("entities");
  std::vector<int> starts;
  for (const JsonObject& entity : entities) {
    if (entity.get<std::string>("text") == "X  y" && entity.get<std::string>("label") == "EX")
      starts.push_back(entity.get<int>("start"));
  }
  ASSERT_EQ(starts.size(), 40);
  EXPECT_EQ(starts.back(), 2 + 39 * 19 + 14);

  folder.write("words.jsonl", R"({"tokens": ["a", "x", "y", "b"]})");
  folder.write("words.txt", "a O\nx O\ny O\nb O\n");
  for (const char* file : {"words.jsonl", "words.txt"})
    EXPECT_THAT(levin({"predict", "--model", "run", "--input", file}).out,
                HasSubstr(R"("text": "x y", "start": 2)"))
        << file;
}

TEST_F(TaskCommand, AnAnswerIsFoundInALateWindowOrNotAtAll) {
  result_of(tune(jobs()[2]) + well);
  const auto ask = [&](const std::string& context, const Words& flags = {}) {
    return answer_to(R"({"id": 7, "question": "q", "context": ")" + context + "\"}\n",
                     flags + Words{"--keep-column=id"});
  };
  const JsonObject late = ask("😀 " + repeated("é b c ", 30) + "X y d");
  EXPECT_EQ(late.get<std::string>("answer"), "X y");
  EXPECT_EQ(late.get<int>("start"), 182);
  EXPECT_EQ(late.get<int>("id"), 7);
  EXPECT_EQ(ask("a b c d e").get<std::string>("answer"), "");
  EXPECT_NE(ask("a b c d e", {"--allow-no-answer=false"}).get<std::string>("answer"), "");
}

TEST_F(TaskCommand, LabelColumnsAreAListToWhichARepeatedFlagAdds) {
  folder.write("flags.csv", "text,a,b,c\n" + rows(20, ',', "1,0,1", "0,1,1"));
  const Words several = briefly + Words{"--train", "flags.csv", "--label-column", "a", "b"};
  EXPECT_THAT(refusal(several), HasSubstr("task multi-label"));
  EXPECT_THAT(levin(several + Words{"--task=multi-label", "--label-column", "c"}).err,
              HasSubstr(R"(3 labels: "a", "b", "c")"));
}

TEST_F(TaskCommand, APoorResultGetsAWarning) {
  for (const Job& job : jobs()) {
    if (job.task == "multi-label")
      folder.write(job.file,
                   "text,labels\n" + repeated(rows(20, ',', "ex", "ex"), 4) + rows(20, ',', "why", "why"));
    EXPECT_THAT(warnings_in(levin(tune(job, job.task) + Words{"--lr=1e-30", "--steps=1", "--json"})),
                Contains(HasSubstr(job.warning)))
        << job.task;
  }
}

TEST_F(TaskCommand, AnEmbedderSaysHowToUseIt) {
  result_of(tune(jobs()[3]) + Words{"--steps=1"});
  EXPECT_THAT(refusal({"predict", "--model", "run", "--input", "pairs.csv"}), HasSubstr("levin embed"));
  EXPECT_THAT(refusal({"rerank", "--model", "run", "--query", "a"}), HasSubstr("cross-encoder"));
}

TEST_F(TaskCommand, RerankOrdersByTheScoreThatPredictGives) {
  folder.write("scored.csv",
               "sentence1,sentence2,label\n" + repeated("a,x b,good\nb,c d,bad\nc,x,good\nd,e,bad\n", 6));
  result_of({"finetune", "--model", model, "--train", "scored.csv", "--output", "run"});
  const Words rerank{"rerank", "--model", "run", "--query", "a"};
  EXPECT_THAT(refusal(rerank), AllOf(HasSubstr("--label"), HasSubstr("\"bad\", \"good\"")));
  const Words lines = lines_of(levin(rerank + Words{"--label=good", "--top=2"}, "c d\nx b\nc d\n").out);
  ASSERT_EQ(lines.size(), 2);
  const JsonObject best = JsonObject::parse(lines[0], "the best");
  EXPECT_EQ(best.get<int>("index"), 1);
  EXPECT_EQ(best.get<std::string>("text"), "x b");
  EXPECT_NEAR(best.get<double>("score"),
              answer_to("sentence1,sentence2\na,x b\n").get<JsonObject>("scores").get<double>("good"), 1e-6);
  EXPECT_EQ(JsonObject::parse(lines[1], "the next").get<int>("index"), 0);
}

}  // namespace
}  // namespace levin::testing
