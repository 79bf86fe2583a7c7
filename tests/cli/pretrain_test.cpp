#include <gmock/gmock.h>

#include <csignal>

#include "cli/results.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "support/bert_samples.hpp"
#include "support/process.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;
using ::testing::HasSubstr;
using ::testing::Not;

class Pretrain : public ::testing::Test {
 protected:
  Pretrain() {
    folder_.write("corpus.txt", letter_corpus());
    folder_.write("vocab.txt", letter_vocabulary());
  }

  Outcome levin(const Words& arguments) const { return run_levin(arguments, launch_); }

  JsonObject succeed(const Words& arguments) const { return json_of(levin(arguments + Words{"--json"})); }

  std::string refusal(const Words& arguments) const { return refusal_in(levin(arguments)); }

  static Words base(const std::string& output = "run", const std::string& input = "corpus.txt") {
    return {"pretrain", "--recipe=classic", "--input", input,       "--output",
            output,     "--seq-length",     "16",      "--threads", "1"};
  }

  // The fixture is far smaller than the tiny size, so it is the quicker start.
  static Words continued(const std::string& output = "run", const std::string& input = "corpus.txt") {
    return base(output, input) + Words{"--model", bert_fixture(), "--batch-size", "8", "--dropout", "0.1"};
  }

  std::string weights(const std::string& output) const {
    return read_file(folder_ / output / "model/model.safetensors");
  }

  TempDir folder_;
  const Launch launch_{.environment = {{"LEVIN_ACCELERATOR", "cpu"}}, .folder = folder_.path()};
  const Words fresh_{"--vocab", "vocab.txt", "--batch-size", "4", "--steps", "3"};
};

TEST_F(Pretrain, LearnsFromTextAndFillsMasks) {
  const JsonObject result = succeed(base() + Words{"--vocab", "vocab.txt", "--validation", "corpus.txt",
                                                   "--steps", "80", "--batch-size", "8"});
  EXPECT_EQ(result.get<std::string>("status"), "finished");
  EXPECT_EQ(result.get<std::string>("platform"), "native");
  EXPECT_EQ(result.get<int>("step"), 80);
  EXPECT_GT(result.get<double>("tokens_per_second"), 0);
  EXPECT_NEAR(metric(result, "val_loss"), metric(result, "val_mlm_loss") + metric(result, "val_nsp_loss"),
              1e-5);
  EXPECT_GT(metric(result, "val_mlm_accuracy"), 0.4);  // Guessing gives an eighth.
  EXPECT_THAT(succeed({"fill-mask", "--model", "run", "c c c [MASK] c c"}).keys(),
              ::testing::ElementsAre("masks", "warnings"));
  EXPECT_THAT(levin({"fill-mask", "--model", "run", "--top", "1", "c c c [MASK] c c"}).out,
              ::testing::EndsWith("  c\n"));
}

TEST_F(Pretrain, TheSameSeedGivesTheSameBytes) {
  succeed(base("first") + fresh_);
  succeed(base("second") + fresh_);
  succeed(base("other") + fresh_ + Words{"--seed", "1"});
  EXPECT_TRUE(weights("first") == weights("second"));
  EXPECT_FALSE(weights("first") == weights("other"));
}

TEST_F(Pretrain, ASignalSavesAndTheSameCommandGoesOn) {
  const Words length{"--steps", "120", "--log-every", "1"};
  succeed(continued("unbroken") + length);
  for (const int signal : {SIGINT, SIGTERM}) {
    Process process(continued() + length + Words{"--json"}, launch_);
    const fs::path log = folder_ / "run/metrics.csv";
    const std::uintmax_t size = fs::exists(log) ? fs::file_size(log) : 200;
    ASSERT_TRUE(process.wait_until([&] { return fs::exists(log) && fs::file_size(log) > size; }));
    process.signal(signal);
    const Outcome outcome = process.wait();
    EXPECT_EQ(outcome.status, 128 + signal) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("interrupted"));
  }
  succeed(continued() + length);
  EXPECT_TRUE(weights("run") == weights("unbroken"));
}

TEST_F(Pretrain, ARerunTakesItsSettingsFromTheRunAndKnowsInputsByContent) {
  const Words recipe{"--steps", "12", "--lr", "3e-3", "--seed", "5", "--mask-rate", "0.3", "--no-nsp"};
  const JsonObject unbroken = succeed(continued("unbroken") + recipe);
  EXPECT_EQ(succeed(continued() + recipe + Words{"--max-time", "0.000001s"}).get<std::string>("status"),
            "time_limit");
  fs::rename(folder_ / "run", folder_ / "moved");
  fs::rename(folder_ / "corpus.txt", folder_ / "renamed.txt");
  const Words rerun = base("moved", "renamed.txt") + Words{"--model", bert_fixture()};
  succeed(rerun);
  EXPECT_TRUE(weights("moved") == weights("unbroken"));
  EXPECT_EQ(metric(succeed(rerun), "loss"), metric(unbroken, "loss"));
}

TEST_F(Pretrain, AnotherRunInTheSameFolderIsRefusedByName) {
  succeed(base() + fresh_);
  const std::string before = weights("run");
  folder_.write("other.txt", letter_corpus(9));
  folder_.write("more.txt", letter_vocabulary() + "ab\n");
  EXPECT_THAT(
      refusal(base() + fresh_ + Words{"--model-size", "mini"}),
      ::testing::AllOf(HasSubstr("--model-size"), HasSubstr("--model run/model and another --output")));
  EXPECT_THAT(refusal(base() + fresh_ + Words{"--lr", "0.5"}), HasSubstr("--lr"));
  EXPECT_THAT(refusal(base() + Words{"--vocab", "more.txt"}), HasSubstr("vocabulary"));
  EXPECT_THAT(refusal(base("run", "other.txt") + fresh_), HasSubstr("data"));
  EXPECT_THAT(refusal(base() + Words{"--model", "run", "--start-over"}), HasSubstr("name another --output"));
  EXPECT_TRUE(weights("run") == before);
  succeed(base("run", "other.txt") + fresh_ + Words{"--start-over"});
  EXPECT_FALSE(weights("run") == before);
}

TEST_F(Pretrain, ANewModelGetsThePositionsThatItsSequencesNeed) {
  const Words run{"pretrain",     "--input", "corpus.txt", "--output", "run",
                  "--batch-size", "1",       "--steps",    "2"};
  succeed(run + Words{"--seq-length", "600", "--max-time", "0.001s"});
  succeed(run);
  EXPECT_EQ(JsonObject::read(folder_ / "run/model/config.json").get<int>("max_position_embeddings"), 600);
  EXPECT_THAT(refusal(base("longer") + Words{"--model", "run", "--seq-length", "601"}),
              HasSubstr("600 positions"));
}

TEST_F(Pretrain, BadInputGetsOneMessageAndLeavesNoModel) {
  folder_.write("empty.txt", "");
  folder_.write("single.txt", letter_corpus(1));
  folder_.write("maskless.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\na\n");
  fs::copy(bert_fixture(), folder_ / "damaged");
  fs::resize_file(folder_ / "damaged/model.safetensors", 20000);
  const std::vector<std::pair<Words, std::string>> cases{
      {base("run", "missing.txt") + fresh_, "missing.txt"},
      {base("run", "empty.txt") + fresh_, "empty.txt"},
      {base("run", "single.txt") + fresh_, "--no-nsp"},
      {base() + fresh_ + Words{"--validation", "single.txt"}, "single.txt"},
      {base() + Words{"--vocab", "maskless.txt"}, "[MASK]"},
      {base() + Words{"--model", "damaged"}, "model.safetensors"},
      {base() + Words{"--model", "./nowhere"}, "no model folder ./nowhere"},
      {continued() + Words{"--vocab", "vocab.txt"}, "is not the vocabulary of the model"},
      {continued() + Words{"--cased"}, "is uncased"},
      {base() + fresh_ + Words{"--mask-rate", "15"}, "--mask-rate"},
      {base() + fresh_ + Words{"--epochs", "1"}, "--epochs"},
      {base() + fresh_ + Words{"--stpes", "1"}, "--stpes"},
      {{"pretrain", "--input", "corpus.txt", "--output", "run", "--seq-length", "65537"}, "at most 65536"},
      {{"pretrain", "--input", "corpus.txt"}, "--output"},
      {{"fill-mask", "--model", "damaged", "a [MASK]"}, "model.safetensors"}};
  for (const auto& [arguments, cause] : cases) {
    const std::string message = refusal(arguments);
    EXPECT_THAT(message.substr(message.rfind("levin: error: ")), HasSubstr(cause));
    EXPECT_EQ(message.find("levin: error: "), message.rfind("levin: error: "));
    EXPECT_FALSE(fs::exists(folder_ / "run/model"));
  }
}

TEST_F(Pretrain, ARunNamesItsModelWhereverThatIsAndItsTokenizerToo) {
  succeed(base() + Words{"--model", bert_fixture(), "--steps", "1", "--model-output", "elsewhere"});
  succeed({"fill-mask", "--model", "run", "a [MASK]"});
  succeed({"prepare", "--input", "corpus.txt", "--model", "run", "--output", "a.tfrecord"});
  EXPECT_FALSE(exists(folder_ / "a.tfrecord.levin-tokens"));

  std::string config = read_file(folder_ / "elsewhere/config.json");
  config[config.find('2', config.find("num_hidden_layers"))] = '1';
  folder_.write("elsewhere/config.json", config);
  EXPECT_THAT(refusal({"fill-mask", "--model", "run", "a [MASK]"}), HasSubstr("bert.encoder.layer.1."));
}

TEST_F(Pretrain, SomeoneElsesFilesStay) {
  const fs::path notes = folder_.write("run/notes.txt", "mine");
  const fs::path model = folder_.write("run/model/config.json", "mine");
  EXPECT_THAT(refusal(base() + fresh_ + Words{"--start-over"}), HasSubstr("run/model/config.json"));
  EXPECT_EQ(read_file(model), "mine");
  fs::remove_all(model.parent_path());
  succeed(base() + fresh_ + Words{"--start-over"});
  EXPECT_EQ(read_file(notes), "mine");
}

TEST_F(Pretrain, TrainsAVocabularyOnce) {
  const Words command = base() + Words{"--vocab-size", "40", "--steps", "2", "--batch-size", "2"};
  EXPECT_THAT(levin(command).err, HasSubstr("training a vocabulary"));
  EXPECT_THAT(read_file(folder_ / "run/model/vocab.txt"), HasSubstr("\nh\n"));
  const Outcome again = levin(command);
  EXPECT_EQ(again.status, 0) << again;
  EXPECT_THAT(again.err, Not(HasSubstr("training a vocabulary")));
}

TEST_F(Pretrain, AStoreTrainsAsItsTextDoesAndKnowsItsVocabulary) {
  succeed({"prepare", "--input", "corpus.txt", "--vocab", "vocab.txt", "--output", "store"});
  succeed(base("text") + fresh_);
  succeed(base("run", "store") + Words{"--batch-size", "4", "--steps", "3"});
  EXPECT_TRUE(weights("run") == weights("text"));
  folder_.write("more.txt", letter_vocabulary() + "ab\n");
  EXPECT_THAT(refusal(base("other", "store") + Words{"--vocab", "more.txt"}),
              HasSubstr("more.txt (58 tokens) is not the vocabulary of the store store (57 tokens)"));
  EXPECT_THAT(refusal(base("other", "store") + fresh_ + Words{"--cased"}), HasSubstr("is uncased"));
  EXPECT_THAT(refusal(continued("other", "store")), HasSubstr("vocabulary"));
}

TEST_F(Pretrain, TakesKerasNlpsFlagsAndRecords) {
  succeed(
      {"prepare", "--input_files=corpus.txt", "--vocab_file=vocab.txt", "--output_file=data/all.tfrecord"});
  const Words command{"pretrain",
                      "--input_files=data/",
                      "--model_size=tiny",
                      "--num_train_steps=2",
                      "--saved_model_output=saved/",
                      "--batch-size=2"};
  EXPECT_THAT(refusal(command), HasSubstr("--vocab"));
  EXPECT_EQ(succeed(command + Words{"--vocab_file=vocab.txt"}).get<int>("step"), 2);
  EXPECT_TRUE(fs::exists(folder_ / "saved/config.json"));
  succeed(command + Words{"--vocab_file=vocab.txt", "--skip_restore", "--do_lower_case=true"});
}

TEST_F(Pretrain, EvaluationRepeatsTheLastValidation) {
  const JsonObject trained = succeed(continued() + Words{"--steps", "2", "--validation", "corpus.txt"});
  const JsonObject evaluated =
      succeed({"evaluate", "--model", "run", "--input", "corpus.txt", "--seq-length", "16"});
  EXPECT_NEAR(metric(evaluated, "mlm_loss"), metric(trained, "val_mlm_loss"), 1e-4);
  EXPECT_NEAR(metric(evaluated, "nsp_loss"), metric(trained, "val_nsp_loss"), 1e-4);

  const Words examples{"--no-nsp", "--mask-rate=0.3", "--seq-length=16"};
  const JsonObject words =
      succeed(continued("words") + examples + Words{"--steps=2", "--validation=corpus.txt"});
  const JsonObject again = succeed(Words{"evaluate", "--model=words", "--input=corpus.txt"} + examples);
  EXPECT_NEAR(metric(again, "loss"), metric(words, "val_loss"), 1e-4);
}

TEST_F(Pretrain, TheClassicRecipeIsAConfigFile) {
  const Words smaller{"--model-size", "tiny",  "--config",   source_dir() / "configs/bert-classic.toml",
                      "--steps",      "20000", "--max-time", "0.000001s"};
  succeed(base() + fresh_ + smaller);
  EXPECT_THAT(refusal(base() + fresh_ + smaller + Words{"--warmup", "7"}), HasSubstr("10000"));
}

}  // namespace
}  // namespace levin::testing
