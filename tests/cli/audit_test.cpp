// `audit`, and the same suspects in the report of `finetune`.

#include <gmock/gmock.h>

#include <set>

#include "cli/field_support.hpp"

namespace levin::testing {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;
using Suspects = std::vector<JsonObject>;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

const Words kClasses{"red", "green", "blue"};

/// Each class has eight letters of its own.
std::string text_of(int row, int id) {
  std::string text;
  for (int i = 0; i < 9; ++i)
    text +=
        fmt::format("{}{:c}", i == 0 ? "" : " ", static_cast<char>('a' + 8 * id + random::draw(row, i) % 8));
  return text;
}

std::string text_of(int row) { return text_of(row, row % 3); }

/// The rows of `wrong` have the next class's label.
std::string table_of(int count, const std::set<int>& wrong = {}) {
  std::string text = "text,label\n";
  for (int row = 0; row < count; ++row)
    text += text_of(row) + ',' + kClasses[(row + wrong.count(row)) % 3] + '\n';
  return text;
}

Suspects of_kind(Suspects suspects, const std::string& kind) {
  std::erase_if(suspects,
                [&](const JsonObject& suspect) { return suspect.get<std::string>("kind") != kind; });
  return suspects;
}

std::vector<int> numbers_of(const Suspects& suspects, const std::string& key = "row") {
  std::vector<int> numbers;
  for (const JsonObject& suspect : suspects) numbers.push_back(suspect.get<int>(key));
  return numbers;
}

class AuditCommand : public FieldCase {
 protected:
  Suspects suspects_in(const std::string& contents, const Words& flags = {}) const {
    folder.write("t.csv", contents);
    const Outcome outcome = levin(audit + flags);
    EXPECT_EQ(outcome.status, 0) << outcome;
    Suspects suspects;
    for (const std::string& line : lines_of(outcome.out))
      suspects.push_back(JsonObject::parse(line, "a line"));
    return suspects;
  }

  std::string section_in(const std::string& page) const {
    const std::string html = read_file(folder / page);
    const std::size_t start = html.find("<h2>Suspect rows");
    const std::size_t end = std::min(html.find("</table>", start), html.find("</section>", start));
    return start == html.npos ? "" : html.substr(start, end - start);
  }

  Words audit{"audit", "--model", model, "--input", "t.csv"};
};

TEST_F(AuditCommand, FindsWrongLabelsAndSuggestsTheRightOnes) {
  EXPECT_THAT(of_kind(suspects_in(table_of(90)), "label"), IsEmpty());
  const Suspects all = suspects_in(table_of(90, {0, 31, 89}));
  EXPECT_TRUE(std::ranges::is_sorted(all, std::greater(),
                                     [](const JsonObject& each) { return each.get<double>("score"); }));
  const Suspects wrong = of_kind(all, "label");
  EXPECT_THAT(numbers_of(wrong), UnorderedElementsAre(0, 31, 89));
  for (const JsonObject& suspect : wrong) {
    const int row = suspect.get<int>("row");
    EXPECT_EQ(suspect.get<int>("line"), row + 2);
    EXPECT_EQ(suspect.get<std::string>("text"), text_of(row));
    EXPECT_EQ(suspect.get<std::string>("label"), kClasses[(row + 1) % 3]);
    EXPECT_EQ(suspect.get<std::string>("suggested"), kClasses[row % 3]);
    EXPECT_GT(suspect.get<double>("score"), 0.9);
  }
}

TEST_F(AuditCommand, ALargeTableIsJudgedInBlocks) {
  EXPECT_THAT(numbers_of(of_kind(suspects_in(table_of(1600, {5, 700, 1599})), "label")),
              UnorderedElementsAre(5, 700, 1599));
}

TEST_F(AuditCommand, CopiesOfAWrongRowDoNotVouchForEachOther) {
  const std::string copy = text_of(500, 0) + ",blue\n";
  const Suspects suspects = suspects_in(table_of(60) + repeated(copy, 30) + text_of(500, 0) + " !,blue\n");
  EXPECT_EQ(of_kind(suspects, "label").size(), 31);
  EXPECT_EQ(numbers_of(of_kind(suspects, "duplicate"), "other_row"), std::vector(30, 60));
}

TEST_F(AuditCommand, RandomLabelsGiveAWarningAndNoSuspects) {
  std::string rows = "text,label\n";
  for (int row = 0; row < 150; ++row)
    rows += text_of(row) + (random::draw(row, 99) % 8 == 0 ? ",rare\n" : ",usual\n");
  EXPECT_THAT(of_kind(suspects_in(rows), "label"), IsEmpty());
  EXPECT_THAT(warnings_in(levin(audit + Words{"--json"})), Contains(HasSubstr("too little of their labels")));
}

TEST_F(AuditCommand, FindsDuplicatesConflictsAndLeaks) {
  std::string loud = text_of(4);
  std::ranges::transform(loud, loud.begin(), [](unsigned char letter) { return std::toupper(letter); });
  folder.write("v.csv", "text,label\nz z z,new class\n" + text_of(9) + ",red\n");
  const Suspects suspects =
      suspects_in(table_of(90) + loud + ",green\n" + text_of(6) + ",blue\n", {"--validation", "v.csv"});
  EXPECT_THAT(numbers_of(of_kind(suspects, "duplicate")), ElementsAre(90));
  EXPECT_THAT(numbers_of(of_kind(suspects, "duplicate"), "other_row"), ElementsAre(4));
  const Suspects conflicts = of_kind(suspects, "conflict");
  EXPECT_THAT(numbers_of(conflicts), ElementsAre(91, 6));
  EXPECT_THAT(numbers_of(conflicts, "other_row"), ElementsAre(6, 91));
  for (const JsonObject& conflict : conflicts) EXPECT_EQ(conflict.get<std::string>("suggested"), "red");
  EXPECT_THAT(numbers_of(of_kind(suspects, "leak")), ElementsAre(9));
  EXPECT_THAT(numbers_of(of_kind(suspects, "leak"), "other_row"), ElementsAre(1));
}

TEST_F(AuditCommand, FindsATextThatIsLikeNoOther) {
  std::string rows = "text,label\n";
  for (int row = 0; row < 60; ++row)
    rows += text_of(row, 0) + ' ' + text_of(row + 100, 0) + ',' + kClasses[row % 2] + '\n';
  EXPECT_THAT(of_kind(suspects_in(rows), "outlier"), IsEmpty());
  EXPECT_THAT(numbers_of(of_kind(suspects_in(rows + "z,red\n"), "outlier")), ElementsAre(60));
}

TEST_F(AuditCommand, SkippedRowsKeepTheirNumbers) {
  const std::string rows = "text,label\n,red\n\" \n\",red\n" + table_of(60, {10}).substr(11);
  for (const char* task : {"classification", "multi-label"}) {
    const Suspects wrong = of_kind(suspects_in(rows, {"--skip-bad-rows", "--task", task}), "label");
    EXPECT_THAT(numbers_of(wrong), ElementsAre(12)) << task;
    EXPECT_THAT(numbers_of(wrong, "line"), ElementsAre(15)) << task;
  }
}

TEST_F(AuditCommand, FindsAMissingAndAWrongLabelAmongSeveral) {
  std::string rows = "text,red,green,blue\n";
  for (int row = 0; row < 120; ++row) {
    std::array flags{0, 0, 0};
    flags[row % 3] = 1;
    flags[row / 3 % 3] = 1;
    if (row == 3) flags[1] = 0;
    if (row == 4) flags[2] = 1;
    rows += fmt::format("{} {},{},{},{}\n", text_of(row), text_of(1000 + row, row / 3 % 3), flags[0],
                        flags[1], flags[2]);
  }
  Suspects wrong = of_kind(suspects_in(rows), "label");
  ASSERT_THAT(numbers_of(wrong), UnorderedElementsAre(3, 4));
  if (wrong[0].get<int>("row") == 4) std::swap(wrong[0], wrong[1]);
  EXPECT_THAT(wrong[0].get<Words>("label"), ElementsAre("red"));
  EXPECT_THAT(wrong[0].get<Words>("suggested"), ElementsAre("red", "green"));
  EXPECT_THAT(wrong[1].get<Words>("suggested"), ElementsAre("green"));
}

TEST_F(AuditCommand, ItsCsvJoinsLabelsAsTheTableDoes) {
  const std::string row = "a b,\"x, y|z\"\n";
  folder.write("joined.csv", "text,labels\n" + row + row + "u v,z\nu w,\"x, y\"\n");
  result_of(
      {"audit", "--model", model, "--input", "joined.csv", "--label-separator", "|", "--output", "out.csv"});
  EXPECT_THAT(read_file(folder / "out.csv"), HasSubstr("1,duplicate,a b,\"x, y|z\""));
}

TEST_F(AuditCommand, TablesWithNextToNothingGetAnAnswer) {
  EXPECT_THAT(suspects_in("text,label\na,red\nb,blue\n"), IsEmpty());
  const Suspects conflicts = suspects_in("text,label\na,red\na,blue\n");
  EXPECT_THAT(numbers_of(of_kind(conflicts, "conflict")), ElementsAre(0, 1));
  for (const JsonObject& conflict : conflicts) EXPECT_EQ(conflict.get<double>("score"), 0.5);
}

TEST_F(AuditCommand, ItsFilesKeepTextAsTextAndAreAsPrivateAsTheTable) {
  folder.write("t.csv", table_of(30) + repeated("=1+<b>x</b>,red\n", 2));
  fs::permissions(folder / "t.csv", fs::perms::owner_read | fs::perms::owner_write);
  for (const char* file : {"out/s.csv", "out/s.html"}) {
    const Outcome outcome = levin(audit + Words{"--output", file});
    ASSERT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, "");
    EXPECT_EQ(fs::status(folder / file).permissions() & (fs::perms::group_all | fs::perms::others_all),
              fs::perms::none);
  }
  EXPECT_THAT(read_file(folder / "out/s.csv"),
              AllOf(HasSubstr("row,kind,text,label,suggested,score,line,other_row"),
                    HasSubstr("31,duplicate,'=1+<b>x</b>,red,,0.5,33,30")));
  EXPECT_THAT(section_in("out/s.html"),
              AllOf(HasSubstr("duplicate of row 30"), HasSubstr("&lt;b&gt;x"), Not(HasSubstr("<b>"))));
}

TEST_F(AuditCommand, RefusesWhatItCannotDo) {
  EXPECT_THAT(refusal(audit + Words{"--output", "s.json"}), HasSubstr("--output must end in .csv or .html"));
  EXPECT_THAT(refusal(audit + Words{"--output", "t.csv"}), HasSubstr("t.csv"));
  EXPECT_THAT(read_file(table), HasSubstr("Review,Kind"));
  result_of(briefly + Words{"--train", "t.csv"});
  EXPECT_THAT(refusal({"audit", "--input", "t.csv", "--model", "run"}),
              HasSubstr("would repeat their labels"));
  result_of({"finetune", "--model", "run", "--train", "t.csv", "--output", "again", "--steps", "1"});
  EXPECT_THAT(section_in("again/report.html"),
              AllOf(HasSubstr("would repeat their labels"), Not(HasSubstr("<table"))));
}

// A length of 8 cuts the run's texts, so its own vectors must not serve.
TEST_F(AuditCommand, TheReportOfFinetuneHasTheSameSuspects) {
  folder.write("t.csv", table_of(90, {7, 50}) + text_of(3) + ",red\n");
  folder.write("v.csv", "text,label\n" + text_of(9) + ",red\n" + text_of(900) + ",red\n");
  for (const Words& flags : {Words{}, Words{"--task", "multi-label"}, Words{"--validation", "v.csv"}}) {
    ASSERT_EQ(levin(audit + flags + Words{"--output", "s.html"}).status, 0);
    EXPECT_THAT(section_in("s.html"),
                AllOf(HasSubstr(text_of(7)), HasSubstr(text_of(50)), HasSubstr("duplicate of row 3")));
    for (const Words& length : {Words{}, Words{"--seq-length", "8"}}) {
      result_of(briefly + flags + length + Words{"--train", "t.csv", "--start-over"});
      EXPECT_EQ(section_in("run/report.html"), section_in("s.html"));
    }
  }
}

}  // namespace
}  // namespace levin::testing
