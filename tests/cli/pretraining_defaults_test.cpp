#include <gmock/gmock.h>

#include <csignal>

#include "cli/results.hpp"
#include "core/files.hpp"
#include "core/random.hpp"
#include "levin/stored_run.hpp"
#include "support/bert_samples.hpp"

namespace levin::testing {
namespace {

using formats::JsonObject;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Sentences of random words, in which there is nothing to learn but by heart.
std::string random_corpus(int sentences, int letters_in_a_word = 1) {
  std::string text;
  for (int sentence = 0; sentence < sentences; ++sentence) {
    for (int letter = 0; letter < 14 * letters_in_a_word; ++letter) {
      text += static_cast<char>('a' + random::draw64(sentence, letter) % 26);
      if ((letter + 1) % letters_in_a_word == 0) text += ' ';
    }
    text += sentence % 2 == 1 ? "\n\n" : "\n";
  }
  return text;
}

class PretrainingDefaults : public ::testing::Test {
 protected:
  PretrainingDefaults() {
    folder_.write("corpus.txt", random_corpus(40));
    folder_.write("vocab.txt", letter_vocabulary());
  }

  static Words on_text(const std::string& output = "run") {
    return {"pretrain",       "--input=corpus.txt", "--form=sentences",  "--seq-length=16",
            "--batch-size=8", "--threads=1",        "--output=" + output};
  }

  Outcome levin(const Words& arguments) const { return run_levin(arguments, launch_); }
  JsonObject succeed(const Words& arguments) const { return json_of(levin(arguments + Words{"--json"})); }
  std::string weights(const std::string& output) const {
    return read_file(folder_ / output / "model/model.safetensors");
  }

  // What a new run settles on. It ends after its first step.
  Settings settled(const Words& command) const {
    succeed(command + Words{"--max-time=0.000001s", "--start-over"});
    return read_record(folder_ / "run").value().fixed;
  }

  std::string recipe_of(const Words& command) const {
    return std::get<std::string>(settled(command).at("--recipe"));
  }

  TempDir folder_;
  const Launch launch_{.environment = {{"LEVIN_ACCELERATOR", "cpu"}}, .folder = folder_.path()};
};

TEST_F(PretrainingDefaults, TheRecipeIsModernUnlessTheInputOrTheFlagsAreThoseOfBert) {
  succeed({"prepare", "--input=corpus.txt", "--form=sentences", "--vocab=vocab.txt", "--output=a.tfrecord"});
  EXPECT_EQ(recipe_of(on_text()), "modern");
  EXPECT_EQ(recipe_of(on_text() + Words{"--vocab_file=vocab.txt"}), "classic");
  EXPECT_EQ(recipe_of(on_text() + Words{"--nodo_lower_case"}), "classic");
  EXPECT_EQ(recipe_of(on_text() + Words{"--no-nsp=false"}), "classic");
  EXPECT_EQ(recipe_of({"pretrain", "--input=a.tfrecord", "--vocab=vocab.txt", "--output=run"}), "classic");

  const Words spelled = on_text() + Words{"--num_train_steps=2"};
  EXPECT_EQ(recipe_of(spelled + Words{"--recipe=modern"}), "modern");
  EXPECT_EQ(succeed(spelled).get<int>("step"), 2);
}

TEST_F(PretrainingDefaults, TheVocabularyAndTheLengthOfTheRunGrowWithTheCorpus) {
  const auto sizes = [&](int sentences) {
    folder_.write("corpus.txt", random_corpus(sentences, 3));
    const auto steps = std::get<std::int64_t>(settled(on_text()).at("--steps"));
    return std::pair(JsonObject::read(folder_ / "run/unfinished-model/config.json").get<int>("vocab_size"),
                     steps);
  };
  const auto [few_tokens, few_steps] = sizes(100);
  const auto [more_tokens, more_steps] = sizes(1600);
  // 57 tokens are special or letters. The corpora have 1,400 and 22,400 words.
  EXPECT_EQ(few_tokens, 57 + 150);
  EXPECT_EQ(more_tokens, 57 + 599);
  EXPECT_LT(few_steps, 3000);
  EXPECT_GT(more_steps, 8 * few_steps);

  settled(on_text() + Words{"--vocab-size=2000"});
  EXPECT_EQ(JsonObject::read(folder_ / "run/unfinished-model/config.json").get<int>("vocab_size"), 2000);
}

TEST_F(PretrainingDefaults, ARunOfManyPassesHasDropoutAndMoreDecay) {
  const auto regularization = [&](const Words& flags) {
    const Settings settings = settled(on_text() + flags);
    return std::pair(std::get<double>(settings.at("--dropout")),
                     std::get<double>(settings.at("--weight-decay")));
  };
  EXPECT_EQ(regularization({"--epochs=10"}), std::pair(0.0, 0.1));
  EXPECT_EQ(regularization({"--steps=4000"}), std::pair(0.1, 0.47));
  EXPECT_EQ(JsonObject::read(folder_ / "run/unfinished-model/config.json").get<double>("mlp_dropout"), 0.1);
  EXPECT_EQ(regularization({"--dropout=0", "--weight-decay=0.1"}), std::pair(0.0, 0.1));
}

TEST_F(PretrainingDefaults, TextThatIsLearntByHeartIsNotPraisedAndTheBestModelIsKept) {
  const Words command =
      on_text() + Words{"--vocab=vocab.txt", "--steps=400", "--lr=0.01", "--dropout=0", "--weight-decay=0.1"};
  const JsonObject result = succeed(command);
  const auto review = result.get<JsonObject>("review");
  EXPECT_TRUE(review.get<bool>("held_out"));
  EXPECT_LT(review.get<double>("accuracy"), 0.15);
  EXPECT_LT(review.get<double>("loss"), review.get<double>("frequency_loss") + 0.3);
  EXPECT_THAT(result.get<Words>("warnings"),
              ElementsAre(AllOf(HasSubstr("overfitted"), HasSubstr("More text")),
                          AllOf(HasSubstr("no context"), Not(HasSubstr("more steps")))));
  EXPECT_THAT(levin(command).out, HasSubstr("which validated best"));

  const Outcome all = levin(command + Words{"--validation-fraction=0", "--start-over"});
  EXPECT_THAT(all.out, AllOf(HasSubstr("of the training text"), HasSubstr("has trained on this text")));
  EXPECT_GT(succeed(command).get<JsonObject>("review").get<double>("accuracy"), 0.3);
}

TEST_F(PretrainingDefaults, ARunThatIsKilledAfterItsBestStepEndsWithTheSameModelAndWarning) {
  const Words flags{"--vocab=vocab.txt", "--steps=200", "--lr=0.01", "--checkpoint-every=30",
                    "--log-every=1"};
  const JsonObject unbroken = succeed(on_text("unbroken") + flags);
  Process process(on_text() + flags, launch_);
  process.wait_until([&] { return process.err().find("\nstep 130/") != std::string::npos; });
  process.signal(SIGKILL);
  process.wait();
  EXPECT_EQ(succeed(on_text() + flags).get<Words>("warnings"), unbroken.get<Words>("warnings"));
  EXPECT_TRUE(weights("run") == weights("unbroken"));
}

TEST_F(PretrainingDefaults, TheReviewSaysWhenItsTextIsFromDocumentsThatWereTrainedOn) {
  const auto review_of = [&](const std::string& corpus) {
    folder_.write("corpus.txt", corpus);
    const Outcome run = levin(on_text() + Words{"--vocab=vocab.txt", "--steps=2", "--start-over"});
    EXPECT_EQ(run.status, 0) << run.err;
    return run.out;
  };
  EXPECT_THAT(review_of(letter_corpus(1, 200)), HasSubstr("Expect a higher loss on other documents"));
  EXPECT_THAT(review_of(random_corpus(200)),
              AllOf(HasSubstr("of the validation text"), Not(HasSubstr("other documents"))));
}

TEST_F(PretrainingDefaults, ValidationTextThatIsTrainedOnIsNotReviewedAsHeldOut) {
  const Words command = on_text() + Words{"--vocab=vocab.txt", "--steps=400",        "--lr=0.01",
                                          "--dropout=0",       "--weight-decay=0.1", "--start-over"};
  const JsonObject same = succeed(command + Words{"--validation=corpus.txt"});
  EXPECT_FALSE(same.get<JsonObject>("review").get<bool>("held_out"));
  EXPECT_GT(same.get<JsonObject>("review").get<double>("accuracy"), 0.3);
  EXPECT_THAT(same.get<Words>("warnings"), ElementsAre(HasSubstr("is in --input too")));

  folder_.write("more.txt", random_corpus(48));
  const auto review = succeed(command + Words{"--validation=more.txt"}).get<JsonObject>("review");
  EXPECT_TRUE(review.get<bool>("held_out"));
  EXPECT_LT(review.get<double>("accuracy"), 0.15);
}

TEST_F(PretrainingDefaults, AScriptThatNeedsItsMarksKeepsThem) {
  EXPECT_FALSE(std::get<bool>(settled(on_text()).at("--cased")));
  std::string hindi;
  for (int line = 0; line < 40; ++line) hindi += "यह किताब बहुत अच्छी है और मुझे पसंद है\n\n";
  folder_.write("corpus.txt", hindi);
  EXPECT_TRUE(std::get<bool>(settled(on_text()).at("--cased")));
  EXPECT_THAT(read_file(folder_ / "run/unfinished-model/vocab.txt"), HasSubstr("अच्छी"));
  EXPECT_FALSE(std::get<bool>(settled(on_text() + Words{"--cased=false"}).at("--cased")));
}

TEST_F(PretrainingDefaults, AnOutputInTheInputFolderIsRefusedBeforeAnythingIsWritten) {
  EXPECT_THAT(refusal_in(levin({"pretrain", "--input=.", "--output=run"})),
              HasSubstr("lies in the input folder"));
  EXPECT_FALSE(std::filesystem::exists(folder_ / "run"));
}

TEST_F(PretrainingDefaults, ACorpusOfLessThanABatchTrains) {
  folder_.write("short.txt", random_corpus(4));
  EXPECT_EQ(succeed({"pretrain", "--input=short.txt", "--output=run", "--steps=2"}).get<int>("step"), 2);
}

TEST_F(PretrainingDefaults, AShareThatCannotBeHeldOutIsRefused) {
  succeed({"prepare", "--input=corpus.txt", "--form=sentences", "--vocab=vocab.txt", "--output=a.tfrecord"});
  EXPECT_THAT(refusal_in(levin(on_text() + Words{"--validation-fraction=10"})),
              HasSubstr("--validation-fraction must be from 0 to 0.5"));
  EXPECT_THAT(refusal_in(levin({"pretrain", "--input=a.tfrecord", "--vocab=vocab.txt", "--output=run",
                                "--validation-fraction=0.1"})),
              HasSubstr("TFRecords repeat their text"));
  folder_.write("one.txt", "a b c d e f g h\n");
  EXPECT_THAT(refusal_in(levin({"pretrain", "--input=one.txt", "--output=one", "--validation-fraction=0.2"})),
              HasSubstr("too few sentences"));
  settled(on_text());
  EXPECT_THAT(refusal_in(levin(on_text() + Words{"--validation-fraction=0.3"})),
              HasSubstr("--validation-fraction"));
}

TEST_F(PretrainingDefaults, RecordsAreRefusedWithAnotherVocabularyOrCasing) {
  folder_.write("cased.txt", letter_vocabulary() + "A\n");
  folder_.write("larger.txt", letter_vocabulary() + "aa\nbb\n");
  succeed({"prepare", "--input=corpus.txt", "--form=sentences", "--vocab=cased.txt", "--cased",
           "--output=a.tfrecord"});
  const Words command{"pretrain", "--input=a.tfrecord", "--output=run", "--steps=1", "--batch-size=2"};
  EXPECT_THAT(refusal_in(levin(command + Words{"--vocab=larger.txt"})), HasSubstr("another vocabulary"));
  EXPECT_THAT(refusal_in(levin(command + Words{"--vocab=cased.txt"})), HasSubstr("give --cased"));
  succeed(command + Words{"--vocab=cased.txt", "--cased"});
}

}  // namespace
}  // namespace levin::testing
