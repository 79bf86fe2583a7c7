#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>
#include <csignal>

#include "cli/finetune_support.hpp"
#include "formats/safetensors.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

TEST_F(FinetuneCommand, LearnsATableAndIsThenEvaluatedAndUsed) {
  const JsonObject trained = result_of(on_table + Words{"--lr", "1e-2"});
  EXPECT_EQ(metric(trained, "val_accuracy"), 1);
  EXPECT_THAT(read_file(folder / "run/report.html"),
              AllOf(HasSubstr("Confusion matrix"), HasSubstr("&lt;early&gt;"), Not(HasSubstr("<early>"))));

  const JsonObject evaluated =
      result_of({"evaluate", "--model", "run", "--input", "t.csv", "--seq-length", "6"});
  EXPECT_GT(metric(evaluated, "mcc"), 0.9);
  EXPECT_EQ(evaluated.get<int>("examples"), 96);
  EXPECT_EQ(evaluated.get<int>("truncated"), 32);

  const Words answers = lines_of(
      levin({"predict", "--model", "run", "--input", "-", "--batch-size", "2"}, "a b c\n\nx y z\n").out);
  ASSERT_EQ(answers.size(), 3);
  EXPECT_THAT(answers[0], StartsWith(R"({"label": "<early>", "scores": {"<early>": 0.)"));
  EXPECT_THAT(answers[2], StartsWith(R"({"label": "=late")"));

  folder.write("new.csv", "note;review\n=1+1;x y, z\n");
  ASSERT_EQ(levin({"predict", "--model", "run", "--input", "new.csv", "--output", "out.csv"}).status, 0);
  EXPECT_THAT(lines_of(read_file(folder / "out.csv")),
              ElementsAre("note,review,prediction,score", StartsWith("'=1+1,\"x y, z\",'=late,0.")));

  folder.write("short.csv", "note,review\n1,a\n2\n3,b\n");
  EXPECT_THAT(refusal({"predict", "--model", "run", "--input", "short.csv", "--output", "out.csv"}),
              HasSubstr("short.csv:3"));
  EXPECT_EQ(lines_of(read_file(folder / "out.csv")).size(), 2);
}

TEST_F(FinetuneCommand, PredictGivesTheBestScoresFirstBesideTheColumnsThatAreKept) {
  folder.write("t.csv", "text,label\n" + rows(48, ',', "early", "late") + "m n,middle\nn m,middle\n");
  result_of(on_table);
  folder.write("new.jsonl", R"({"id": 7, "label": {"by": "me"}, "text": "x y z"})"
                            "\n");
  const Words predict{"predict", "--model", "run", "--input", "new.jsonl"};
  const std::string line = levin(predict + Words{"--top", "2", "--keep-column", "id", "label"}).out;
  EXPECT_THAT(line,
              StartsWith(R"({"id": 7, "input_label": {"by": "me"}, "label": "late", "scores": {"late": )"));
  EXPECT_EQ(std::ranges::count(line, ':'), 7);

  ASSERT_EQ(levin(predict + Words{"--top", "9", "--keep-column", "ID", "--output", "out.csv"}).status, 0);
  EXPECT_THAT(
      lines_of(read_file(folder / "out.csv")),
      ElementsAre("id,prediction,score,prediction_2,score_2,prediction_3,score_3", StartsWith("7,late,")));

  folder.write("new.csv", "id,text\n007,a b c\n");
  EXPECT_THAT(levin({"predict", "--model", "run", "--input", "new.csv", "--keep-column", "1"}).out,
              StartsWith(R"({"id": "007", "label": "early")"));
  EXPECT_THAT(refusal(predict + Words{"--keep-column", "idd"}), HasSubstr("idd"));
}

TEST_F(FinetuneCommand, TheSavedModelIsTheBestValidationsAndAFinishedRunRepeatsItsResult) {
  // With the labels swapped, validation gets worse as training goes on.
  folder.write("swapped.csv", "review,kind\n" + rows(32, ',', "0", "1", "m"));
  folder.write("t.csv", "review,kind\n" + rows(96, ',', "1", "0"));
  const Words command = on_table + Words{"--validation", "swapped.csv", "--lr", "3e-3", "--regression"};
  const JsonObject trained = result_of(command);
  EXPECT_LT(trained.get<int>("best_step"), trained.get<int>("step"));
  EXPECT_NEAR(metric(result_of({"evaluate", "--model", "run", "--input", "swapped.csv"}), "loss"),
              metric(trained, "val_loss"), 1e-4);

  const std::string weights = weights_in("run");
  EXPECT_EQ(metric(result_of(command), "val_loss"), metric(trained, "val_loss"));
  EXPECT_EQ(weights_in("run"), weights);
  EXPECT_THAT(refusal(command + Words{"--seq-length", "9"}), HasSubstr("--seq-length"));
}

TEST_F(FinetuneCommand, ARegressionLearnsLargeAmountsInTheirOwnUnits) {
  folder.write("t.csv", "text;price\n" + rows(96, ';', "250000,5", "350000"));
  EXPECT_GT(metric(result_of(on_table + Words{"--regression", "--lr", "1e-2"}), "val_pearson"), 0.95);
  const Words answers =
      lines_of(levin({"predict", "--model", "run", "--input", "-"}, "a b c d\nw x y z\n").out);
  ASSERT_EQ(answers.size(), 2);
  EXPECT_NEAR(JsonObject::parse(answers[0], "first").get<double>("value"), 250000, 25000);
  EXPECT_NEAR(JsonObject::parse(answers[1], "second").get<double>("value"), 350000, 25000);
}

TEST_F(FinetuneCommand, ASearchKeepsItsBestRateAndResumes) {
  folder.write("t.csv", "text,label\n" + rows_by_order(200));
  const Words search = finetune + Words{"--train", "t.csv", "--lr", "1e-7", "1e-2", "1e30", "--output"};
  const auto trials = result_of(search + Words{"whole"}).get<std::vector<JsonObject>>("search");
  ASSERT_EQ(trials.size(), 3);
  EXPECT_TRUE(trials[1].get<bool>("kept"));
  EXPECT_FALSE(trials[2].has("val_macro_f1"));
  result_of(finetune + Words{"--train", "t.csv", "--lr", "1e-2", "--output", "best"});
  EXPECT_TRUE(weights_in("whole") == weights_in("best"));

  EXPECT_EQ(result_of(search + Words{"parts", "--max-time", "0.001s"}).get<std::string>("status"),
            "time_limit");
  EXPECT_THAT(levin({"finetune", "--model", model, "--train", "t.csv", "--output", "parts"}).out,
              HasSubstr("kept"));
  EXPECT_TRUE(weights_in("parts") == weights_in("whole"));
  EXPECT_THAT(refusal(finetune + Words{"--train", "t.csv", "--lr", "1e-3", "1e-2", "--output", "whole"}),
              HasSubstr("another --lr"));
}

TEST_F(FinetuneCommand, ASignalStopsASearchWithACheckpoint) {
  Process search({"finetune", "--model", model, "--train", "t.csv", "--lr", "1e-4", "1e-3", "--steps",
                  "1000000", "--output", "run", "--accelerator", "cpu", "--threads", "1"},
                 launch());
  ASSERT_TRUE(search.wait_until([&] { return fs::exists(folder / "run/search.json"); }));
  search.signal(SIGTERM);
  EXPECT_EQ(search.wait().status, 143);
  EXPECT_FALSE(fs::is_empty(folder / "run/search/lr-0.0001/checkpoints"));
  EXPECT_FALSE(fs::exists(folder / "run/search/lr-0.001"));
}

TEST_F(FinetuneCommand, MnliHasBothSetsAndSubmissionFiles) {
  const std::string labelled =
      "sentence1\tsentence2\tgold_label\n" + rows(32, '\t', "a\tneutral", "z\tentailment");
  for (const char* name : {"train", "dev_matched"})
    folder.write(fmt::format("glue/MNLI/{}.tsv", name), labelled);
  folder.write("glue/MNLI/dev_mismatched.tsv",
               "sentence1\tsentence2\tgold_label\n" + rows(8, '\t', "a\tneutral", "z\tneutral"));
  folder.write("glue/MNLI/test_mismatched.tsv", "index\tsentence1\tsentence2\n0\ta b c\ta\n1\tx y z\tz\n");
  const Words task{"--task", "mnli", "--data", "glue"};
  const JsonObject trained = result_of(
      Words{"finetune", "--model", model, "--lr", "1e-2", "--steps", "20", "--output", "run"} + task);
  EXPECT_EQ(metric(trained, "val_accuracy"), 1);
  EXPECT_EQ(metric(trained, "val_mismatched_accuracy"), 0.5);
  EXPECT_EQ(read_file(folder / "run/submission/MNLI-mm.tsv"),
            "index\tprediction\n0\tneutral\n1\tentailment\n");
  EXPECT_EQ(metric(result_of(Words{"evaluate", "--model", "run"} + task), "mismatched_accuracy"), 0.5);
  EXPECT_THAT(refusal({"evaluate", "--model", "run", "--task", "stsb", "--data", "glue"}),
              HasSubstr("1 output"));
}

TEST_F(FinetuneCommand, KerasNlpsCallNeedsNoOutputAndMeansMrpc) {
  const std::string labelled = "#1 String\t#2 String\tQuality\n" + rows(8, '\t', "a\t0", "z\t1");
  for (const char* name : {"train", "dev"}) folder.write(fmt::format("glue/MRPC/{}.tsv", name), labelled);
  const Words command{"finetune", "--saved_model_input=" + model, "--data", "glue", "--do_evaluation=False"};
  EXPECT_EQ(result_of(command + Words{"--do_lower_case=True"}).get<std::string>("best_by"), "val_f1");
  EXPECT_EQ(std::distance(fs::directory_iterator(folder.path()), {}), 2);
  EXPECT_THAT(refusal(command + Words{"--do_lower_case=False"}), HasSubstr("uncased"));
}

TEST_F(FinetuneCommand, AClassifierThatAlwaysGivesOneLabelIsFlagged) {
  folder.write("same.csv", "review,kind\na,<early>\na,=late\na,=late\n");
  const Outcome outcome = levin(on_table + Words{"--validation", "same.csv", "--json"});
  EXPECT_THAT(outcome.err, HasSubstr("always gives the same label"));
  EXPECT_EQ(metric(JsonObject::parse(outcome.out, "the result"), "val_mcc"), 0);
}

TEST_F(FinetuneCommand, AModelWithAnotherHeadIsRefusedByName) {
  for (const char* command : {"predict", "evaluate"}) {
    EXPECT_THAT(refusal({command, "--model", model, "--input", "t.csv"}),
                AllOf(HasSubstr("BertForPreTraining"), HasSubstr("levin finetune")));
  }
}

TEST_F(FinetuneCommand, APretrainedModelIsEvaluatedOnACorpus) {
  // A word head that reads nothing, and gives "a" as much as the other 60 tokens together.
  fs::copy(model, folder / "biased");
  formats::Safetensors weights = formats::read_safetensors(folder / "biased/model.safetensors");
  for (auto& [name, values] : weights.tensors) {
    if (name.starts_with("cls.predictions")) values = Array(DType::f32, values.shape());
  }
  weights.tensors.at("cls.predictions.bias").mutable_values<float>()[5] = std::log(60.0F);
  formats::write_safetensors(folder / "biased/model.safetensors", weights);

  const auto evaluate = [&](const std::string& sentence) {
    const std::string document = sentence + sentence + sentence + '\n';
    return result_of(
        {"evaluate", "--model", "biased", "--input", folder.write("corpus.txt", document + document)});
  };
  const JsonObject likely = evaluate("a a a a\n");
  EXPECT_NEAR(metric(likely, "mlm_loss"), std::log(2), 1e-5);
  EXPECT_EQ(metric(likely, "mlm_accuracy"), 1);
  const JsonObject unlikely = evaluate("b c d e\n");
  EXPECT_NEAR(metric(unlikely, "mlm_loss"), std::log(120), 1e-5);
  EXPECT_EQ(metric(unlikely, "mlm_accuracy"), 0);
}

TEST_F(FinetuneCommand, EmbedGivesAVectorForEachLineWhateverItsBatch) {
  const auto embed = [&](const Words& flags) {
    std::vector<std::vector<double>> vectors;
    for (const std::string& line :
         lines_of(levin(Words{"embed", "--model", model} + flags, "a b c\n\nx\n").out)) {
      vectors.push_back(JsonObject::parse("{\"v\": " + line + "}", "a vector").get<std::vector<double>>("v"));
    }
    return vectors;
  };
  const auto together = embed({});
  ASSERT_EQ(together.size(), 3);
  EXPECT_EQ(together[2].size(), 24);
  EXPECT_THAT(embed({"--batch-size", "1"}).at(2),
              ::testing::Pointwise(::testing::DoubleNear(1e-5), together[2]));
  EXPECT_NE(embed({"--pooling", "cls"}).at(2), together[2]);
}

}  // namespace
}  // namespace levin::testing
