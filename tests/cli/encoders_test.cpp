// The commands with other models and tokenizers than a plain BERT.

#include "cli/field_support.hpp"
#include "formats/safetensors.hpp"
#include "levin/parameters.hpp"
#include "levin/token_store.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

constexpr const char* kWords = "bert.embeddings.word_embeddings.weight";

class OtherEncoders : public FieldCase {
 protected:
  OtherEncoders() { fs::copy(model, folder / "start"); }

  void edit(const std::string& file, const std::string& from, const std::string& to) const {
    std::string text = read_file(folder / file);
    ASSERT_THAT(text, HasSubstr(from));
    folder.write(file, text.replace(text.find(from), from.size(), to));
  }

  void register_token() const {
    edit("start/tokenizer_config.json", "{", R"({"extra_special_tokens": ["[unused1]"],)");
  }

  void tune(const std::string& output, const Words& flags = {}) const {
    result_of(Words{"finetune", "--model", "start", "--train", "t.csv", "--epochs", "2", "--output", output} +
              flags);
  }

  NamedArrays tensors_in(const std::string& model_folder) const {
    return formats::read_safetensors(folder / model_folder / "model.safetensors").tensors;
  }
};

TEST_F(OtherEncoders, OfALargeVocabularyOnlyTheRowsInUseAreTrained) {
  constexpr std::ptrdiff_t kKnown = 61L * 24;
  const Words without_decay{"--weight-decay", "0"};
  tune("small", without_decay);
  NamedArrays weights = tensors_in("start");
  std::vector<float> table(250'000UL * 24, 0.5F);
  std::ranges::copy(weights.at(kWords).values<float>(), table.begin());
  weights.at(kWords) = Array(table, {250'000, 24});
  formats::write_safetensors(folder / "start/model.safetensors", {weights});
  edit("start/config.json", R"("vocab_size": 61)", R"("vocab_size": 250000)");
  tune("large", without_decay + Words{"--keep-checkpoints=1"});

  const Array large = tensors_in("large/model").at(kWords);
  const Array small = tensors_in("small/model").at(kWords);
  ASSERT_EQ(large.shape(), (Shape{250'000, 24}));
  for (std::ptrdiff_t i = 0; i < kKnown; ++i) ASSERT_NEAR(large.at(i), small.at(i), 1e-5) << i;
  EXPECT_FALSE(std::ranges::equal(large.values<float>().first(kKnown), std::span(table).first(kKnown)));
  EXPECT_TRUE(std::ranges::equal(large.values<float>().subspan(kKnown), std::span(table).subspan(kKnown)));
  for (const auto& file : fs::recursive_directory_iterator(folder / "large/checkpoints"))
    EXPECT_LT(file.is_regular_file() ? file.file_size() : 0, 1U << 20U) << file.path();

  levin(Words{"finetune", "--model", "start", "--train", "t.csv", "--epochs", "2", "--output", "broken",
              "--max-time", "0.001s"} +
        without_decay);
  tune("broken");
  EXPECT_EQ(printed_by("diff -r broken/model large/model"), "");
}

TEST_F(OtherEncoders, TheClassifiersOwnDropoutIsHonouredUnlessAFlagSaysOtherwise) {
  tune("usual");
  tune("none", {"--dropout", "0"});
  edit("start/config.json", R"("classifier_dropout": null)", R"("classifier_dropout": 0.6)");
  tune("own");
  tune("flag", {"--dropout", "0"});
  EXPECT_FALSE(weights_in("own") == weights_in("usual"));
  EXPECT_TRUE(weights_in("flag") == weights_in("none"));
  EXPECT_EQ(formats::JsonObject::read(folder / "own/model/config.json").get<double>("classifier_dropout"),
            0.6);
}

TEST_F(OtherEncoders, ARunOfTheFirstReleaseResumesWithoutTheSettingsThatItIgnored) {
  const fs::path fixtures = source_dir() / "tests/fixtures";
  const auto resume = [&](const std::string& run) {
    fs::copy(fixtures / "finetune_version_1", folder / run, fs::copy_options::recursive);
    const std::string rows = fixtures / "letters.csv";
    result_of({"finetune", "--train", rows, "--validation", rows, "--model", "start", "--output", run});
    return weights_in(run);
  };
  const std::string expected = resume("plain");
  edit("start/tokenizer_config.json", "{", R"({"extra_special_tokens": ["a b"],)");
  edit("start/tokenizer.json", "BertPreTokenizer", "UnicodeScripts");
  edit("start/config.json", R"("classifier_dropout": null)", R"("classifier_dropout": 0.6)");
  EXPECT_TRUE(resume("odd") == expected);
}

TEST_F(OtherEncoders, BytePairsKeepTheSpaceBetweenSentences) {
  folder.write("bpe/config.json", R"({"model_type": "roberta"})");
  folder.write("bpe/tokenizer.json", R"({"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "post_processor": {"type": "ByteLevel"},
    "model": {"vocab": {"<s>": 0, "</s>": 1, "<mask>": 2, "a": 3, "Ġ": 4, "Ġa": 5}, "merges": ["Ġ a"]}})");
  folder.write("c.txt", "a a\na\n\na\n");
  printed_by("levin prepare --model bpe --input c.txt --form sentences --output store");
  const TokenStore store(folder / "store");
  std::vector<std::int32_t> ids;
  for (std::int64_t sentence = 0; sentence < store.sentence_count(); ++sentence)
    store.append_sentence(sentence, ids);
  EXPECT_THAT(store.tokenizer().model_input(ids).ids, ElementsAre(0, 3, 5, 5, 3, 1));
}

TEST_F(OtherEncoders, AStoreKeepsItsTokenizer) {
  register_token();
  folder.write("c.txt", letter_corpus() + "[unused1] a\nb\n");
  printed_by("levin prepare --model start --input c.txt --output store");
  const Words pretrain{"pretrain",     "--input", "store",        "--steps", "1",
                       "--seq-length", "16",      "--batch-size", "2"};
  result_of(pretrain + Words{"--output", "run"});
  EXPECT_EQ(printed_by("echo 'a[unused1]' | levin tokenize --model run --offsets"), "5:0:1 58:1:10\n");
  EXPECT_THAT(refusal(pretrain + Words{"--model", model, "--output", "other"}),
              HasSubstr("another tokenizer"));
  edit("store/tokenizer.json", R"("[unused2]")", R"("[unused9]")");
  EXPECT_THAT(refusal(pretrain + Words{"--output", "damaged"}), HasSubstr("tokenizer.json is damaged"));
}

TEST_F(OtherEncoders, VectorsGoToAFileOrAPipeAlike) {
  EXPECT_EQ(printed_by(R"sh(
    embed() { printf "$1" | levin embed --model $BERT "${@:2}"; }
    embed 'a\nb\nc\n' --output v.npy
    embed 'a\nb\nc\n' --output - --json | cmp - v.npy
    embed 'a\n\xff\n' --output v.npy || stat -c %s v.npy
    grep -ao "'shape': ([0-9, ]*)" v.npy)sh"),
            fmt::format("{}\n'shape': (3, 24)\n", 128 + 3 * 24 * 4));
  EXPECT_THAT(refusal({"embed", "--model", model, "--output", "v.csv"}), HasSubstr("must end in .npy"));
}

TEST_F(OtherEncoders, AScriptThatIsOnlySpelledGetsTheNameOfAModelThatReadsIt) {
  const std::string letters = "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nк\nс\n##о\n##т\n##п\n##и\n";
  const auto warnings_with = [&](const std::string& vocabulary) {
    folder.write("vocab.txt", vocabulary);
    return warnings_in(
        run_levin({"tokenize", "--vocab", "vocab.txt", "--json"}, launch(repeated("Кот спит\n", 5))));
  };
  EXPECT_THAT(warnings_with(letters),
              ElementsAre(HasSubstr("--model sentence-transformers/paraphrase-multilingual")));
  EXPECT_THAT(warnings_with(letters + "кот\nспит\n"), IsEmpty());
}

TEST_F(OtherEncoders, TheHelpGivesTheDefaultModelsWholeName) {
  EXPECT_THAT(printed_by("levin finetune --help"), HasSubstr("chosen for the texts"));
}

}  // namespace
}  // namespace levin::testing
