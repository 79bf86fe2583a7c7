#include <gmock/gmock.h>

#include "core/files.hpp"
#include "support/process.hpp"

namespace levin {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::Outcome;
using ::testing::StartsWith;

class TextCommands : public ::testing::Test {
 protected:
  TextCommands() {
    folder.write("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n##b\n");
    folder.write("raw.txt",
                 "Lee et al. used tools, e.g. saws. It cost 3.5 euros.\n\nCats purr. Dogs bark.\n");
  }

  Outcome run(const std::vector<std::string>& arguments, const std::string& input = "") const {
    return testing::run_levin(arguments, {.input = input, .folder = folder.path()});
  }

  testing::TempDir folder;
};

TEST_F(TextCommands, TokenizeGivesALineForEachLine) {
  const std::string input = "a [MASK] b\n\nAB c";
  EXPECT_EQ(run({"tokenize", "--vocab", "vocab.txt"}, input).out, "5 4 6\n\n5 7 1\n");
  EXPECT_EQ(run({"tokenize", "--vocab", "vocab.txt", "--cased"}, "AB").out, "1\n");
  EXPECT_EQ(run({"tokenize", "--vocab", "vocab.txt", "--tokens"}, "ab").out, "a ##b\n");
  EXPECT_EQ(run({"tokenize", "--vocab", "vocab.txt", "--json"}, input).out,
            "{\"ids\": [[5, 4, 6], [], [5, 7, 1]], \"warnings\": []}\n");
}

TEST_F(TextCommands, ChainFromRawTextToAStore) {
  const Outcome split = run({"split", "--input", "raw.txt", "--output", "split", "--json"});
  EXPECT_THAT(split.out,
              AllOf(HasSubstr(R"("documents": 2, "sentences": 4)"), HasSubstr(R"("forms": ["plain"])")));
  EXPECT_EQ(split.err, "Read 1 file (form: plain)\n");
  EXPECT_EQ(read_file(folder / "split/sentences-00000.txt"),
            "Lee et al. used tools, e.g. saws.\nIt cost 3.5 euros.\n\nCats purr.\nDogs bark.\n");
  EXPECT_EQ(run({"vocab", "--input", "split", "--output", "new/vocab.txt", "--size", "60"}).out,
            "Wrote new/vocab.txt: 60 tokens, uncased\n");
  const std::vector<std::string> prepare{"prepare",       "--input",  "split", "--vocab",
                                         "new/vocab.txt", "--output", "store"};
  const Outcome first = run(prepare);
  EXPECT_THAT(first.out, HasSubstr("2 documents, 4 sentences"));
  const Outcome again = run(prepare);
  EXPECT_EQ(again.out, first.out);
  EXPECT_THAT(again.err, HasSubstr("Kept the tokens of 1 file (form: sentences)"));
}

TEST_F(TextCommands, TakeKerasNlpsFlags) {
  const Outcome split = run({"split", "--input_files=raw.txt", "--output_directory", "split",
                             "--num_shards=2", "--num_jobs=1", "--random_seed=1"});
  EXPECT_THAT(split.out, HasSubstr("2 shards")) << split;
  const Outcome vocab = run({"vocab", "--input_files", "split/*.txt", "--output_file=new.txt",
                             "--vocabulary_size=99", "--reserved_tokens=[UNK],<s>", "--do_lower_case=False"});
  ASSERT_EQ(vocab.status, 0) << vocab;
  EXPECT_THAT(read_file(folder / "new.txt"), AllOf(StartsWith("[UNK]\n<s>\n[PAD]\n"), HasSubstr("\nL\n")));
}

TEST_F(TextCommands, BadInputGivesOneMessageAndStatusTwo) {
  folder.write("empty.txt", "");
  folder.write("capitals.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nA\n");
  const std::string raw = read_file(folder / "raw.txt");
  const auto expect_refusal = [](const Outcome& outcome, const std::string& cause) {
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, AllOf(StartsWith("levin: error: "), HasSubstr(cause)));
  };
  expect_refusal(run({"split", "--input", "missing", "--output", "out"}), "missing");
  expect_refusal(run({"split", "--input", "empty.txt", "--output", "out"}), "empty.txt");
  expect_refusal(run({"vocab", "--input", "raw.txt", "--output", "raw.txt"}), "raw.txt is the input");
  folder.write("taken/notes.txt", "mine");
  expect_refusal(run({"prepare", "--input", "raw.txt", "--vocab", "vocab.txt", "--output", "taken"}),
                 "other files");
  expect_refusal(run({"prepare", "--input", "raw.txt", "--vocab", "capitals.txt", "--output", "out"}),
                 "--cased");
  expect_refusal(run({"tokenize", "--vocab", "raw.txt", "--cased"}), "[MASK]");
  expect_refusal(run({"tokenize", "--vocab", "vocab.txt"}, "a\n\xff\n"), "standard input:2");
  expect_refusal(run({"tokenize"}), "--vocab");
  EXPECT_EQ(read_file(folder / "raw.txt"), raw);
  EXPECT_FALSE(std::filesystem::exists(folder / "out"));
}

}  // namespace
}  // namespace levin
