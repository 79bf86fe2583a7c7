#include <fmt/core.h>

#include "formats/table_support.hpp"

namespace levin::formats {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Folders : public FormTest {
 protected:
  Rows read(const Cells& columns = {"text", "label"}) { return rows_of(folder.path(), columns); }
  std::string refusal() { return refusal_of(folder.path()); }
};

TEST_F(Folders, SubfoldersAreClassesAndFilesKeepTheirNumbers) {
  folder.write("all/training/10.txt", "c\r\nd\r\n");
  folder.write("all/training/2.txt",
               "\xef\xbb\xbf"
               "a");
  folder.write("all/dev/9", "b\n");
  folder.write("all/dev/.DS_Store", "x");
  folder.write("all/README.md", "x");
  folder.write("all/urls.txt", "x");
  folder.write("all/run/levin.lock", "");
  folder.write("all/run/report.html", "x");
  EXPECT_EQ(read({"id", "text", "label"}), (Rows{{"training/2.txt", "a", "training"},
                                                 {"dev/9", "b", "dev"},
                                                 {"training/10.txt", "c\nd", "training"}}));
  EXPECT_THAT(notes, ElementsAre(AllOf(HasSubstr("lie in no class's folder"), HasSubstr("urls.txt"))));
}

TEST_F(Folders, AFaultNamesTheFileOfTheText) {
  folder.write("a/1.txt", "fine");
  folder.write("b/2.txt", "caf\xe9");
  EXPECT_THAT(refusal(), HasSubstr("b/2.txt: the row is not valid UTF-8"));
}

TEST_F(Folders, ClassesMayLieBelowSplits) {
  for (const std::string split : {"train", "test"}) {
    folder.write(split + "/neg/1.txt", split);
    folder.write(split + "/pos/2.txt", split);
  }
  options.split = DataSplit::train;
  EXPECT_EQ(read(), (Rows{{"train", "neg"}, {"train", "pos"}}));
}

TEST_F(Folders, ShardsAreOneTableInAnyOrderOfColumns) {
  folder.write("part-10.csv", "label,Text\nz,c\n");
  folder.write("part-9.csv", "text,label\na,x\nb,y\n");
  folder.write("_SUCCESS", "");
  EXPECT_EQ(read(), (Rows{{"a", "x"}, {"b", "y"}, {"c", "z"}}));
  EXPECT_EQ(rows_of(folder.path() / "*-1?.csv"), (Rows{{"c", "z"}}));
  folder.write("part-11.csv", "text,label\nd,x\ne\n");
  EXPECT_THAT(refusal(), HasSubstr("part-11.csv:3: expected 2 fields"));
  folder.write("part-11.csv", "text,class\nd,x\n");
  EXPECT_THAT(refusal(), HasSubstr("part-11.csv lacks the column \"label\""));
}

TEST_F(Folders, AMemberMayStartInALaterShard) {
  folder.write("1.jsonl", R"({"text": "a"})");
  folder.write("2.jsonl", R"({"label": "x", "text": "b"})");
  options.most_rows_to_sample = 100;
  EXPECT_EQ(read(), (Rows{{"a", ""}, {"b", "x"}}));
}

TEST_F(Folders, APathMayHoldAColumn) {
  folder.write("label=test%20run/part-0.csv", "id,text\n1,a\n");
  folder.write("label=train/part-0.csv", "id,text\n2,b\n");
  EXPECT_EQ(read(), (Rows{{"a", "test run"}, {"b", "train"}}));
}

TEST_F(Folders, OnlyOneSplitIsRead) {
  folder.write("data/train-00000-of-00002.csv", "text,label\na,x\n");
  folder.write("data/train-00001-of-00002.csv", "text,label\nb,y\n");
  folder.write("data/test-00000-of-00001.csv", "text,label\nc,x\n");
  folder.write("data/unsupervised-00000-of-00001.csv", "text,label\nd,\n");
  folder.write("dataset_infos.json", "{}");
  EXPECT_THAT(refusal(), HasSubstr(R"(it has the splits "test", "train", "unsupervised")"));
  options.split = DataSplit::train;
  EXPECT_EQ(read(), (Rows{{"a", "x"}, {"b", "y"}}));
  options.split = DataSplit::validation;
  EXPECT_EQ(read(), (Rows{{"c", "x"}}));
}

TEST_F(Folders, SplitsAreKnownHoweverTheyAreNamed) {
  options.split = DataSplit::train;
  int count = 0;
  for (const std::string pattern :
       {"{}set.csv", "drugsCom_{}_raw.csv", "training_feedback_{}.csv", "set={}/part.csv", "{}.txt",
        "cooking.{}", "{}/data-00000-of-00001.csv"}) {
    const std::filesystem::path own = folder / std::to_string(++count);
    for (const std::string split : {"train", "test"})
      folder.write(own / fmt::format(fmt::runtime(pattern), split), "text,label\n" + split + ",x\n");
    EXPECT_EQ(rows_of(own), (Rows{{"train", "x"}})) << pattern;
    EXPECT_THAT(refusal_of(own / "*"), HasSubstr("it has the splits")) << pattern;
  }
  folder.write("camel/TrainData.csv", "text,label\na,x\n");
  folder.write("camel/TestData.csv", "text,label\nb,x\n");
  folder.write("camel/~$TrainData.csv", "");
  EXPECT_EQ(rows_of(folder / "camel"), (Rows{{"a", "x"}}));
}

TEST_F(Folders, SplitsMayLieBelowClasses) {
  for (const std::string label : {"x", "y", "unsup"}) {
    folder.write(label + "/train/license.txt", "a");
    folder.write(label + "/test/1.txt", "b");
  }
  options.split = DataSplit::train;
  EXPECT_EQ(read(), (Rows{{"a", "x"}, {"a", "y"}}));
}

TEST_F(Folders, ANameThatOnlyLooksLikeASplitDropsNoFile) {
  for (const std::string team : {"dev", "sales", "training"})
    folder.write(team + "_tickets.csv", "text,label\na," + team);
  options.split = DataSplit::train;
  EXPECT_THAT(refusal(), HasSubstr("is named like a split, and sales_tickets.csv is not"));
  EXPECT_EQ(rows_of(folder / "*.csv").size(), 3);
  options.split = DataSplit::test;
  EXPECT_THAT(refusal_of(folder / "*.csv"), HasSubstr("training_tickets.csv is named like a training split"));
}

TEST_F(Folders, SeveralDataSetsOrFormsAreRefused) {
  options.split = DataSplit::train;
  folder.write("cola/train.csv", "text,label\na,x\n");
  folder.write("sst2/train.csv", "text,label\nb,y\n");
  EXPECT_THAT(refusal(), HasSubstr("holds several data sets"));
  folder.write("cola/train.jsonl", R"({"text": "a", "label": "x"})");
  EXPECT_THAT(refusal_of(folder.path() / "cola"), HasSubstr("tables in several forms"));
}

}  // namespace
}  // namespace levin::formats
