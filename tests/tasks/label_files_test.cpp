// Tables with several labels in a row, as people and labelling tools save them.

#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "support/draws.hpp"
#include "tasks/task_file_support.hpp"

namespace levin::tasks {
namespace {

using formats::quoted_for_json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST_F(TaskFile, RandomLabelsComeBackFromEachForm) {
  const Strings names{"bug", "new idea", "ünï"};
  for (int seed = 0; seed < 40; ++seed) {
    testing::Draws draws(seed);
    std::string joined = "text,labels\n";
    std::string lists;
    std::string flags = "id,bug,text,new idea,ünï\n";
    Strings due;
    for (int row = 0; row < 6; ++row) {
      const int bits = row == 0 ? 7 : draws.below(8);
      Strings own;
      for (int id = 0; id < 3; ++id) {
        if ((bits >> id & 1) != 0) own.push_back(names[id]);
      }
      const std::string text = draws.text();
      due.push_back(own.empty() ? text : fmt::format("{}|{}", text, fmt::join(own, "|")));
      joined += formats::csv_line(Strings{text, fmt::format("{}", fmt::join(own, ", "))});
      std::ranges::transform(own, own.begin(), quoted_for_json);
      lists +=
          fmt::format("{{\"text\": {}, \"labels\": [{}]}}\n", quoted_for_json(text), fmt::join(own, ","));
      flags += formats::csv_line(Strings{std::to_string(row), std::to_string(bits & 1), text,
                                         (bits & 2) != 0 ? "TRUE" : "FALSE", (bits & 4) != 0 ? "1.0" : ""});
    }
    EXPECT_EQ(labels("in.csv", joined), due);
    EXPECT_EQ(labels("in.jsonl", lists), due);
    EXPECT_EQ(labels("in.csv", flags), due);
  }
}

TEST_F(TaskFile, ColumnsOfFlagsNeitherHideALabelNorGoMissing) {
  EXPECT_THAT(labels("a.csv", "text,category,urgent,closed\none,\"a,b\",1,0\ntwo,a,0,1\n"),
              ElementsAre("one|a|b", "two|a"));
  EXPECT_THAT(labels("a.csv", "text,a,b,c\nw,1,0,1\nx,0,1,0\ny,0,1,?\nz,1,1,0\n"),
              ElementsAre(HasSubstr("a.csv:4: \"c\" is \"?\"")));
  Source test = source("a.csv", "text,a,b,cs\nw,1,0,1\n");
  test.trained.labels = {"a", "b", "c"};
  EXPECT_THAT(testing::error_from([&] { read_label_table(test, reading); }),
              HasSubstr("no column for the label \"c\""));
  EXPECT_THAT(labels("a.jsonl", R"({"text": "a b", "labels": ["O", "B-PER"]})"),
              ElementsAre(HasSubstr("a tag for each word")));
  EXPECT_THAT(labels("a.jsonl", R"({"text": "a", "accept": ["x", "y"], "answer": "accept"}
                                   {"text": "b", "accept": ["x"], "answer": "reject"})"),
              ElementsAre("a|x|y"));
}

TEST_F(TaskFile, ListsOfLabelsAreReadAsEachToolPrintsThem) {
  for (const char* cell : {"['bug', 'ui']", "['bug' 'ui']", "('bug', 'ui')", "{'ui', 'bug'}", "{bug,ui}",
                           "[bug, ui]", "bug,ui,bug,", "bug\nui", R"(c("bug", "ui"))",
                           R"({"choices": ["bug", "ui"]})", R"({"bug": 1, "ui": true, "new": 0})"}) {
    EXPECT_THAT(labels("a.csv", "text,tags\n" + formats::csv_line(Strings{"one", cell}) + "two,\n"),
                ElementsAre("one|bug|ui", "two"))
        << cell;
  }
  EXPECT_THAT(
      labels("a.jsonl", "{\"text\": \"a\", \"labels\": [0, 1, 1]}\n{\"text\": \"b\", \"labels\": [1, 0, 0]}"),
      ElementsAre("a|1|2", "b|0"));
  const std::string semicolons = "text,labels\none,bug;ui\ntwo,bug\n";
  EXPECT_THAT(labels("a.csv", semicolons), ElementsAre(HasSubstr("`label_separator = ';'`")));
  EXPECT_THAT(labels("a.csv", "text,labels\none,bug; ui;\ntwo,bug; new;\n"),
              ElementsAre(HasSubstr("may be one label or several")));
  format.label_separator = ";";
  EXPECT_THAT(labels("a.csv", semicolons), ElementsAre("one|bug|ui", "two|bug"));
  format = {.label_columns = {"b", "a"}};
  EXPECT_THAT(labels("a.csv", "text,a,b\none,1,0\ntwo,2,0\n"),
              ElementsAre(HasSubstr("a.csv:3: \"a\" is \"2\", not 0 or 1")));
}

TEST_F(TaskFile, TheMarkBetweenLabelsIsFoundWhereItIsPlain) {
  for (const std::string mark : {"#", ";", "|", " | ", "/", "+", " & ", " "}) {
    const std::string file =
        fmt::format("text,label\none,bug\ntwo,bug{0}ui\nthree,ui{0}bug\nfour,new{0}ui\n", mark);
    EXPECT_THAT(labels("a.csv", file), ElementsAre("one|bug", "two|bug|ui", "three|bug|ui", "four|new|ui"))
        << mark;
    EXPECT_EQ(reading.head.label_separator.size(), 1);
  }
  EXPECT_THAT(labels("a.csv", "text,label\none,food#price\ntwo,food#taste\nthree,wine#price\n"),
              ElementsAre(HasSubstr("may be one label or several")));
  EXPECT_THAT(labels("a.csv", "text,label\none,C\ntwo,C#;Go\nthree,Go;C\nfour,C#\n"),
              ElementsAre("one|C", "two|C#|Go", "three|C|Go", "four|C#"));
  EXPECT_THAT(labels("a.csv", "text,label\none,ui/ux\ntwo,ui\nthree,ux\n"),
              ElementsAre("one|ui/ux", "two|ui", "three|ux"));
  Source test = source("a.csv", "text,label\none,ui#bug\n");
  test.trained.labels = {"bug", "ui"};
  EXPECT_THAT(read_label_table(test, reading).at(0).labels, ElementsAre(0, 1));
}

TEST_F(TaskFile, NamesOfLabelsAreReadFromSeveralColumns) {
  const std::string rows = "one,bug,NONE,\ntwo,ui,bug,new\nthree,None,n/a,-\n";
  const Strings due{"one|bug", "two|bug|new|ui", "three"};
  for (const std::string header : {"label1,label2,label3", "Tag 1,Tag 2,Tag 3", "label,label.1,label.2"})
    EXPECT_EQ(labels("a.csv", "text," + header + '\n' + rows), due) << header;
  Source test = source("a.csv", "text,first,second,third\n" + rows);
  test.trained = {.labels = {"bug", "new", "ui"}, .text_columns = {"text"}};
  EXPECT_THAT(read_label_table(test, reading).at(1).labels, ElementsAre(0, 1, 2));
  EXPECT_THAT(labels("a.csv", "text,label1,label2\none,1,0\ntwo,1,1\n"),
              ElementsAre("one|label1", "two|label1|label2"));
  format.label_columns = {"first", "second", "third"};
  EXPECT_EQ(labels("a.csv", "text,first,second,third\n" + rows), due);
  EXPECT_THAT(labels("a.csv", "text,first,second,third\none,present,absent,absent\n"),
              ElementsAre(HasSubstr("not 0 or 1")));
}

}  // namespace
}  // namespace levin::tasks
