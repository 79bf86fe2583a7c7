#include "tasks/classification/class_table.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "support/errors.hpp"
#include "support/paths.hpp"
#include "tasks/classification/glue.hpp"
#include "tasks/heads/metrics.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using testing::error_from;
using ::testing::HasSubstr;
using ::testing::Pair;

auto near(const char* name, double value) { return Pair(name, DoubleNear(value, 1e-12)); }

Tokenizer letters() { return models::load_tokenizer(testing::source_dir() / "tests/fixtures/bert"); }

/// A different word of letters for each number.
std::string word(int number) {
  std::string text = std::to_string(number);
  for (char& digit : text) digit = static_cast<char>(digit - '0' + 'a');
  return text;
}

// The expected values are scikit-learn's and SciPy's.
TEST(Metrics, ClassesMatchTheReferenceHoweverTheyAreSplit) {
  const std::vector truths{0, 0, 0, 1, 1, 2, 2, 2, 2};
  const std::vector predictions{0, 1, 0, 1, 2, 2, 2, 0, 2};
  for (const int cut : {0, 4}) {
    Confusion all(4);
    Confusion rest(4);
    for (int i = 0; i < cut; ++i) all.add(truths[i], predictions[i]);
    rest.update(std::array<Array, 2>{std::vector(truths.begin() + cut, truths.end()),
                                     std::vector(predictions.begin() + cut, predictions.end())});
    all.merge(rest);
    EXPECT_THAT(all.compute(), ElementsAre(near("accuracy", 2.0 / 3), near("macro_f1", 0.63888888888889),
                                           near("mcc", 0.48076923076923)));
    EXPECT_THAT(all.matrix()[2], ElementsAre(1, 0, 3, 0));
  }
}

TEST(Metrics, OneLabelForEverythingGivesZeroAndNotNaN) {
  Confusion confusion(2);
  Correlation correlation;
  for (const int truth : {0, 1, 1}) {
    confusion.add(truth, 0);
    correlation.add(static_cast<float>(truth), 0.1F);
  }
  EXPECT_THAT(confusion.compute(), AllOf(Contains(Pair("mcc", 0)), Contains(Pair("f1", 0))));
  EXPECT_THAT(correlation.compute(), ElementsAre(Pair("pearson", 0), Pair("spearman", 0)));
}

TEST(Metrics, CorrelationsMatchTheReferenceWithTies) {
  Correlation first;
  Correlation second;
  first.update(std::array<Array, 2>{std::vector{1.F, 2.F, 2.F}, std::vector{0.5F, 3.F, 1.F}});
  second.update(std::array<Array, 2>{std::vector{4.F, 9.F, 0.F}, std::vector{3.F, 4.F, 1.F}});
  first.merge(second);
  EXPECT_THAT(first.compute(),
              ElementsAre(near("pearson", 0.82465919891099), near("spearman", 0.83591400763714)));
}

TEST(Encode, TrimsLongestFirstAndKeepsSpecialTokensAsText) {
  const Tokenizer tokenizer = letters();
  const auto encoded = [&](const Text& text, int length) {
    const EncodedText result = encode(text, tokenizer, length);
    return tokenizer.decode(result.example.tokens.at("input_ids").values<std::int32_t>()) +
           (result.truncated ? "!" : "");
  };
  EXPECT_EQ(encoded({"a b c"}, 5), "[CLS] a b c [SEP]");
  EXPECT_EQ(encoded({"a b c d"}, 5), "[CLS] a b c [SEP]!");
  EXPECT_EQ(encoded({"a b c d e f", "x"}, 8), "[CLS] a b c d [SEP] x [SEP]!");
  EXPECT_EQ(encoded({"a b c d e f", "w x y z"}, 8), "[CLS] a b c [SEP] w x [SEP]!");
  EXPECT_EQ(encoded({"a b c d", "w x y z"}, 8), "[CLS] a b [SEP] w x y [SEP]!");
  EXPECT_EQ(encoded({"a [MASK] b"}, 20), "[CLS] a [UNK] mask [UNK] b [SEP]");
}

struct Table : Reading {
  std::vector<LabelledText> rows;

  std::vector<LabelledText> held_out(double fraction, bool are_amounts) const {
    std::vector<std::uint64_t> hashes;
    Strata strata{.are_amounts = are_amounts};
    for (const LabelledText& row : rows) {
      hashes.push_back(hash_of(row.text, letters()));
      strata.targets.push_back(row.target);
    }
    const std::vector<bool> is_held = rows_to_hold(hashes, strata, fraction);
    std::vector<LabelledText> held;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (is_held[i]) held.push_back(rows[i]);
    }
    return held;
  }
};

class TaskDataTest : public ::testing::Test {
 protected:
  Table read(const std::string& contents, const TableFormat& format = {}, bool regression = false,
             const models::HeadInfo& trained = {}) const {
    Table table;
    table.rows = read_class_table({folder.write("t.csv", contents), format, trained}, regression, table);
    return table;
  }
  std::string refusal(const std::string& contents, const TableFormat& format = {},
                      bool regression = false) const {
    return error_from<InputError>([&] { read(contents, format, regression); });
  }
  std::string chosen(const std::string& contents) const {
    const models::HeadInfo head = read(contents).head;
    return quoted_list(head.text_columns) + " -> " + head.label_column;
  }

  testing::TempDir folder;
};

TEST_F(TaskDataTest, ColumnsAreGuessedWhereOneGuessMakesSense) {
  EXPECT_EQ(chosen("id,Label,score,Text\n1,a,3,x\n2,b,4,y\n"), R"("Text" -> Label)");
  EXPECT_EQ(chosen("hypothesis,premise,class\nx,y,a\ny,x,b\n"), R"("premise", "hypothesis" -> class)");
  EXPECT_EQ(chosen("Nr;Art;Frage\n1;a;was ist das\n2;b;wo ist das\n3;a;wer ist das\n4;b;wie ist das\n"),
            R"("Frage" -> Art)");
}

TEST_F(TaskDataTest, ADoubtAboutColumnsNamesTheOption) {
  EXPECT_THAT(refusal("first,second,label\nx,y,a\nz,w,b\n"), HasSubstr("`text_columns`"));
  EXPECT_THAT(refusal("text,topic,rating\nx,a,1\ny,b,2\nz,a,1\nw,b,2\n"), HasSubstr("`label_column`"));
  EXPECT_THAT(refusal("it was fine,good\nit was dull,bad\nit was fun,good\n"),
              HasSubstr("seems to have no header"));
  EXPECT_EQ(read("it was fine,good\nit was dull,bad\n", {.header = false}).rows.size(), 2);
  EXPECT_THAT(refusal("text,label\nx,a\n", {.text_columns = {"text"}, .label_column = "1"}),
              HasSubstr("given twice"));
}

TEST_F(TaskDataTest, SpellingsOfALabelAreOneClass) {
  const Table words = read("text,label\na,Very good\nb, very  GOOD\nc,Very good \nd,bad\n");
  EXPECT_THAT(words.head.labels, ElementsAre("bad", "Very good"));
  EXPECT_THAT(words.warnings, AllOf(Contains(HasSubstr("merged")), Contains(HasSubstr("single row"))));
  EXPECT_THAT(read("text,label\na,10\nb,2.0\nc,2\nd,-1\n").head.labels, ElementsAre("-1", "2", "10"));
  EXPECT_THAT(read("text,label\na,good\nb,good.\n").warnings,
              Contains(HasSubstr("\"good.\" is taken as a class")));
}

TEST_F(TaskDataTest, BlankLabelsAreAnErrorUnlessSkipped) {
  const std::string contents = "text,label\na,x\nb, \nc,y\n";
  EXPECT_THAT(refusal(contents),
              AllOf(HasSubstr("t.csv:3: the label is blank"), HasSubstr("`skip_bad_rows`")));
  const Table data = read(contents, {.skip_bad_rows = true});
  EXPECT_EQ(data.rows.size(), 2);
  EXPECT_THAT(data.warnings, Contains(HasSubstr("bad rows skipped: 1")));
}

TEST_F(TaskDataTest, LabelsThatCannotBeLearnedAreRefused) {
  std::string amounts = "text,label\n";
  for (int i = 0; i < 20; ++i) amounts += fmt::format("x,{}.5\n", i);
  EXPECT_THAT(refusal(amounts), HasSubstr("`regression`"));
  EXPECT_THAT(refusal("text,label\na,x\nb,X\n"), HasSubstr("only the label"));
  EXPECT_THAT(refusal("text,label\na,1\nb,3 kg\n", {}, true),
              HasSubstr("t.csv:3: \"3 kg\" is not a plain number"));
  EXPECT_THAT(refusal("text,label\n"), HasSubstr("no rows"));
  EXPECT_THAT(error_from<InputError>(
                  [&] { read("text,label\nc,z\n", {}, false, read("text,label\na,x\nb,y\n").head); }),
              HasSubstr(R"(t.csv:2: the label "z" is not among the model's: "x", "y")"));
}

TEST_F(TaskDataTest, SemicolonsWithDecimalCommasGiveTheSameValues) {
  const Table data = read("text;score\na;1,5\nb;3,500\n", {}, true);
  EXPECT_EQ(data.rows[1].target, 3.5);
  EXPECT_EQ(std::pair(scale_of(data.rows).mean, scale_of(data.rows).deviation), std::pair(2.5, 1.0));
}

TEST_F(TaskDataTest, TheHeldOutPartIsStratifiedAndKeepsCopiesTogether) {
  std::string contents = "text,label\n";
  for (int i = 0; i < 80; ++i) contents += fmt::format("x {0},common\n X  {0},common\n", word(i));
  for (int i = 0; i < 20; ++i) contents += fmt::format("y {},rare\n", word(i));
  const Table data = read(contents + "z a,scarce\nz b,scarce\nw,single\n");

  std::vector<int> held(4);
  std::set<std::vector<std::int32_t>> held_texts;
  for (const auto& [text, target, line] : data.held_out(0.1, false)) {
    ++held[static_cast<int>(target)];
    held_texts.insert(letters().encode(text.first));
  }
  EXPECT_THAT(held, ElementsAre(16, 2, 1, 0));
  EXPECT_EQ(held_texts.size(), 8 + 2 + 1);
  EXPECT_EQ(data.rows.size(), 183);
}

TEST_F(TaskDataTest, HeldOutValuesSpanTheirRange) {
  std::string contents = "text,score\n";
  for (int i = 0; i < 100; ++i) contents += fmt::format("{},{}\n", word(i), i);
  const std::vector held = read(contents, {}, true).held_out(0.1, true);
  ASSERT_EQ(held.size(), 10);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(static_cast<int>(held[i].target) / 10, i);
}

TEST_F(TaskDataTest, EveryGlueTaskIsReadInItsOwnLayout) {
  struct Layout {
    const char* task;
    const char* folder;
    std::string header;
    std::string row;
    double target;
  };
  const std::vector<Layout> layouts{
      {"cola", "CoLA", "", "gj04\t1\t\t\"A", 1},
      {"sst2", "SST-2", "sentence\tlabel\n", "\"A\t1", 1},
      {"mrpc", "MRPC", "\xef\xbb\xbfQuality\t#1 ID\t#2 ID\t#1 String\t#2 String\n", "1\t7\t8\t\"A\tB\"", 1},
      {"stsb", "STS-B", "index\tgenre\tsentence1\tsentence2\tscore\n", "0\tnews\t\"A\tB\"\t3.800", 3.8},
      {"qqp", "QQP", "id\tqid1\tqid2\tquestion1\tquestion2\tis_duplicate\n", "0\t7\t8\t\"A\tB\"\t1", 1},
      {"mnli", "MNLI", "index\tsentence1\tsentence2\tlabel1\tgold_label\n",
       "0\t\"A\tB\"\tneutral\tcontradiction", 2},
      {"qnli", "QNLI", "index\tquestion\tsentence\tlabel\n", "0\t\"A\tB\"\tnot_entailment", 1},
      {"rte", "RTE", "index\tsentence1\tsentence2\tlabel\n", "0\t\"A\tB\"\tnot_entailment", 1},
      {"wnli", "WNLI", "index\tsentence1\tsentence2\tlabel\n", "0\t\"A\tB\"\t1", 1},
  };
  for (const auto& [task, name, header, row, target] : layouts) {
    for (const char* file : {"train.tsv", "dev.tsv", "dev_matched.tsv", "dev_mismatched.tsv"}) {
      folder.write(std::filesystem::path(name) / file, fmt::format("{0}{1}\n{1}\n", header, row));
    }
    const Glue glue({task, folder.path()});
    TextRows file = glue.labelled(glue.development_file());
    Reading reading;
    const std::vector rows = read_labelled(file, glue.head().labels, reading);
    ASSERT_EQ(rows.size(), 2) << task;
    EXPECT_EQ(rows[1].text.first, "\"A") << task;
    EXPECT_EQ(rows[1].text.second.value_or("none"), row.find('B') == row.npos ? "none" : "B\"") << task;
    EXPECT_EQ(rows[1].target, target) << task;
    EXPECT_EQ(glue.has_mismatched(), task == std::string("mnli"));
  }
  EXPECT_THAT(error_from<InputError>([&] { Glue({"squad", folder.path()}); }), HasSubstr("\"wnli\""));
}

}  // namespace
}  // namespace levin::tasks
