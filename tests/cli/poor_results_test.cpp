// A poor result is never silent. finetune_recipe_test.cpp has the warnings on a classifier's score.

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class PoorResults : public FieldCase {
 protected:
  Words warnings_of(const Words& command, const std::string& input = "") const {
    return warnings_in(run_levin(command + Words{"--json"}, launch(input)));
  }

  Words vocab{"vocab", "--input", "a.txt", "--output", "vocab.txt", "--size", "60"};
};

TEST_F(PoorResults, UnknownTokensAreCountedByEveryCommand) {
  std::string table = "text,label\n";
  for (int row = 0; row < 20; ++row)
    table += fmt::format("很好看 {:c},{}\n", static_cast<char>('a' + row), row % 2 == 0 ? "early" : "late");
  folder.write("a.csv", table);
  const Words input{"--input", "a.csv", "--text-column", "text"};
  const Words prepare = Words{"prepare", "--model", model, "--output", "store"} + input;
  const Words pretrain{"pretrain", "--model",  model, "--steps", "1",
                       "--no-nsp", "--output", "out", "--input", "store"};
  const auto tells = AllOf(HasSubstr("75% of the tokens are [UNK]"),
                           HasSubstr("--model sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"));
  for (const Words& command :
       {briefly + Words{"--train", "a.csv"}, predict + input + Words{"--output", "out.csv"},
        Words{"evaluate", "--model", classifier} + input,
        Words{"evaluate", "--model", model, "--no-nsp"} + input, prepare, prepare, pretrain}) {
    EXPECT_THAT(warnings_of(command), Contains(tells)) << command[0];
  }
  EXPECT_THAT(warnings_of({"tokenize", "--model", model}, "很好看 a\n"), Contains(tells));
  EXPECT_THAT(levin(Words{"embed", "--model", model} + input).err, tells);
  EXPECT_THAT(warnings_of({"tokenize", "--model", model}, "a b 😀\n"), IsEmpty());
}

TEST_F(PoorResults, AScriptWithoutSpacesIsNamed) {
  const std::string thai = repeated("ภาษาไทย", 20) + '\n';
  folder.write("a.txt", thai);
  const auto tells =
      AllOf(HasSubstr("of the text is in words of over 100 letters"), HasSubstr("word segmenter"));
  EXPECT_THAT(refusal_in(run_levin(vocab, launch())), AllOf(HasSubstr("100%"), tells));
  folder.write("a.txt", thai + "A title.\n");
  EXPECT_THAT(warnings_of(vocab), Contains(tells));
}

TEST_F(PoorResults, MarksThatAnUncasedVocabularyStripsAreNamed) {
  const auto advises_cased = Contains(AllOf(HasSubstr("vowel signs"), HasSubstr("--cased")));
  for (const char* text : {"मुझे यह फिल्म बहुत पसंद है", "Tôi rất thích bộ phim này", "ゲームがだいすきです"}) {
    folder.write("a.txt", repeated(text, 3));
    EXPECT_THAT(warnings_of(vocab), advises_cased) << text;
    EXPECT_THAT(warnings_of({"prepare", "--input", "a.txt", "--vocab", "vocab.txt", "--output", "store"}),
                advises_cased);
    EXPECT_THAT(warnings_of(vocab + Words{"--cased"}), Not(advises_cased));
  }
  folder.write("a.txt", "Ça a été un été très réussi à Genève.");
  EXPECT_THAT(warnings_of(vocab), Not(advises_cased));
}

TEST_F(PoorResults, AllOfACorpusIsSampled) {
  folder.write("corpus/a.txt", "a b\n");
  folder.write("corpus/b.txt", repeated("a b c d\n", 40'000) + repeated("很 好 看 的\n", 40'000));
  EXPECT_THAT(warnings_of({"prepare", "--input", "corpus", "--model", model, "--output", "store"}),
              ElementsAre(::testing::ContainsRegex("^(4[89]|5[012])% of the tokens")));
}

TEST_F(PoorResults, PretrainingThatHasLearntNoContextSaysSo) {
  folder.write("a.txt", letter_corpus());
  const Words pretrain{"pretrain", "--input",   "a.txt", "--model", model, "--seq-length",
                       "16",       "--threads", "1",     "--lr",    "3e-3"};
  EXPECT_THAT(warnings_of(pretrain + Words{"--steps", "10", "--output", "short"}),
              ElementsAre(AllOf(HasSubstr("learnt no context yet"), HasSubstr("--steps"))));
  EXPECT_THAT(warnings_of(pretrain + Words{"--steps", "300", "--output", "long"}), IsEmpty());
}

TEST_F(PoorResults, BlankTextsAreCounted) {
  folder.write("a.csv", "id,text\n1,a\n2,\n3, \n");
  EXPECT_THAT(warnings_of(predict + Words{"--input", "a.csv", "--output", "out.csv"}),
              ElementsAre(AllOf(HasSubstr("blank"), HasSubstr(": 2"))));
  EXPECT_THAT(levin({"embed", "--model", model}, "a\n\nb\n").err,
              HasSubstr("warning: Rows whose text is blank"));
}

}  // namespace
}  // namespace levin::testing
