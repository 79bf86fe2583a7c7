#include "formats/table.hpp"

#include <gmock/gmock.h>

#include "formats/cells.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"

namespace levin::formats {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Rows = std::vector<Cells>;

class TableTest : public ::testing::Test {
 protected:
  /// The named columns of every row.
  Rows read(const std::string& file, const std::string& contents, const Cells& columns = {"text", "label"}) {
    TableReader table(folder.write(file, contents), options);
    Rows rows;
    while (const auto row = table.next()) {
      rows.emplace_back();
      for (const std::string& name : columns)
        rows.back().emplace_back(trimmed(row->cells[table.column(name)]));
    }
    notes = table.warnings();
    return rows;
  }

  std::string refusal(const std::string& file, const std::string& contents) {
    return testing::error_from<InputError>([&] { read(file, contents); });
  }

  testing::TempDir folder;
  TableOptions options;
  std::vector<std::string> notes;
};

std::string utf16(std::u16string_view text) {
  return {reinterpret_cast<const char*>(text.data()), 2 * text.size()};
}

TEST_F(TableTest, ARowOfATableWithOneColumnHasOneField) {
  options.form = TableForm::plain_tabs;
  EXPECT_THAT(refusal("a.tsv", "text\nb\tc\n"), HasSubstr("a.tsv:2: expected 1 fields but found 2"));
}

TEST_F(TableTest, AnEmptyObjectMayComeBeforeTheFirstMember) {
  EXPECT_EQ(read("a.jsonl", "{}\n{\"text\": \"a\", \"label\": 1}\n"), (Rows{{"", ""}, {"a", "1"}}));
}

TEST_F(TableTest, EveryWayOfSavingGivesTheSameRows) {
  const Rows clean{{"café, au lait", "a"}, {"say \"hi\"", "b"}};
  const std::string body = "\"café, au lait\",a\n\"say \"\"hi\"\"\",b\n";
  const std::vector<std::pair<std::string, std::string>> files{
      {"clean.csv", "text,label\n" + body},
      {"mark.csv", "\xef\xbb\xbftext,label\n" + body},
      {"crlf.csv", "text,label\r\n\"café, au lait\",a\r\n\"say \"\"hi\"\"\",b"},
      {"unicode.txt", utf16(u"\ufefftext\tlabel\r\ncafé, au lait\ta\r\n\"say \"\"hi\"\"\"\tb\r\n")},
      {"semicolons.csv", "text;label\ncafé, au lait;a\nsay \"hi\";b\n"},
      {"declared.csv", "sep=;\ntext;label\ncafé, au lait;a\nsay \"hi\";b\n"},
      {"title.csv", "Survey\n\ntext,label\n" + body},
      {"padded_title.csv", "Survey,\n,\ntext,label\n" + body},
      {"empty_rows.csv", "\ntext,label\n\n,\n" + body + " , \n\n"},
      {"header_case.csv", " Text ,\u00a0LABEL\n" + body},
      {"spaces.csv", "label, text\na, \"café, au lait\" \nb, say \"hi\"\n"},
      {"index.csv", ",text,label,\n0,\"café, au lait\",a,\n1,say \"hi\",b,\n"},
      {"joined.csv", "text,label\n\"café, au lait\",a\ntext,label\nsay \"hi\",b\n"},
      {"rows.jsonl", R"({"text": "caf\u00e9, au lait", "label": "a"})"
                     "\n\n"
                     R"({"Label": "b", "text": "say \"hi\""})"},
  };
  for (const auto& [name, contents] : files) EXPECT_EQ(read(name, contents), clean) << name;
}

TEST_F(TableTest, Windows1252IsNamedAndThenRead) {
  const std::string contents = "text,label\nok,a\ncaf\xe9,b\n";
  EXPECT_THAT(refusal("t.csv", contents),
              AllOf(HasSubstr("t.csv:3"), HasSubstr("`encoding = windows-1252`")));
  options.encoding = "windows-1252";
  EXPECT_EQ(read("t.csv", contents)[1][0], "café");
  EXPECT_EQ(read("t.jsonl", "{\"text\": \"caf\xe9\", \"label\": 1}"), (Rows{{"café", "1"}}));
}

TEST_F(TableTest, ATitleShapedLikeAHeaderIsToldApartByNamesAndNoted) {
  options.hints.familiar = {"text", "label"};
  EXPECT_EQ(read("t.csv", "Reviews, March\ntext,label\nfine,a\n"), (Rows{{"fine", "a"}}));
  EXPECT_THAT(notes, ElementsAre(HasSubstr("Reviews, March")));
}

TEST_F(TableTest, QuotedLineBreaksStayInTheirCell) {
  const Rows rows{{"one\n\ntwo", "a"}, {"three", "b"}};
  EXPECT_EQ(read("t.csv", "text,label\r\n\"one\r\n\r\ntwo\",a\r\nthree,b\r\n"), rows);
  EXPECT_EQ(read("t.tsv", "label\ttext\na\t\"one\n\ntwo\"\nb\tthree\n"), rows);
}

TEST_F(TableTest, RowsMayEndInReturnsWhileCellsHoldLineFeeds) {
  const Rows rows{{"5\" \"one\"\n\ntwo", "a"}, {"6\" three", "b"}};
  for (const std::string breaks : {"\n\n", "\r\n\r\n", "\r\n\n"}) {
    for (const std::string end : {"", "\r", "\n"}) {
      const std::string cell = R"("5"" ""one"")" + breaks + "two\"";
      EXPECT_EQ(read("t.csv", "text,label\r" + cell + ",a\r6\" three,b" + end), rows);
      EXPECT_EQ(read("t.csv", "\"label\";\"text\"\ra;" + cell + "\rb;6\" three" + end), rows);
    }
  }
  EXPECT_EQ(read("t.csv", "text,label,\"a\rnote\"\n\"one\ntwo\",a,\n"), (Rows{{"one\ntwo", "a"}}));
  for (const char* mixed : {"text,label\ra,x\rb\nc,y\r", "\"text\",\"label\"\r\"a\",x\n"})
    EXPECT_THAT(testing::error_from<InputError>([&] { read("t.csv", mixed); }),
                HasSubstr("some lines end in CR and others in LF"));
}

TEST_F(TableTest, ALoneQuoteBetweenTabsIsText) {
  const std::string rows = "\"open\ta\n\"whole\"\tb\nclose\"\tc\n";
  const Rows expected{{"\"open", "a"}, {"\"whole\"", "b"}, {"close\"", "c"}};
  EXPECT_EQ(read("t.tsv", "text\tlabel\n" + rows), expected);

  std::string long_start = "text\tlabel\n";
  for (int i = 0; i < 1500; ++i) long_start += "plain\ta\n";
  EXPECT_EQ(read("late.tsv", long_start + "\"open\ta\nplain\tb\nclose\"\tc\n").size(), 1503);

  options.form = TableForm::plain_tabs;
  EXPECT_EQ(read("glue.tsv", "text\tlabel\n" + rows), expected);
}

TEST_F(TableTest, QuotesBetweenTabsAreQuotingIfOnlyThatFitsAndWarnedOfIfBothDo) {
  const std::string rows = "a\t\"one\ntwo\tthree\"\n";
  EXPECT_EQ(read("t.tsv", "label\ttext\n" + rows + "b\t\"four\nfive\"\n"),
            (Rows{{"one\ntwo\tthree", "a"}, {"four\nfive", "b"}}));
  EXPECT_EQ(read("t.tsv", "label\ttext\n" + rows).size(), 2);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("its quotes as text")));
}

TEST_F(TableTest, BadRowsAreRefusedWithTheirLineOrSkippedAndCounted) {
  const std::string start = "text,label\n\"two\nlines\",a\n";
  const std::string end = "last,b\nreally,b\n";
  EXPECT_THAT(refusal("t.csv", start + "short\n" + end),
              AllOf(HasSubstr("t.csv:4: expected 2 fields but found 1"), HasSubstr("`skip_bad_rows`")));
  EXPECT_THAT(refusal("t.csv", start + "a, b,c\n" + end),
              HasSubstr("t.csv:4: expected 2 fields but found 3"));
  EXPECT_THAT(refusal("t.csv", start + "\"open,a\n" + end), HasSubstr("t.csv:4: a field opens with a quote"));
  EXPECT_THAT(refusal("t.jsonl", "{\"text\": \"\", \"label\": 1}\n{\"text\""), HasSubstr("t.jsonl:2"));

  options.bad_rows = BadRows::never_skip;
  EXPECT_THAT(refusal("t.csv", start + "short\n" + end),
              AllOf(HasSubstr("t.csv:4"), Not(HasSubstr("skip_bad"))));
  options.bad_rows = BadRows::skip;
  EXPECT_EQ(read("t.csv", start + "short\n\xff,a\n\"open,a\n" + end).size(), 3);
  EXPECT_THAT(notes, ElementsAre(HasSubstr("bad rows skipped: 3 (the first on line 4")));
}

// Following each of these quotes to the end would take hours.
TEST_F(TableTest, QuotesThatNeverCloseAreFollowedOnce) {
  std::string text = "text,label\n";
  for (int row = 0; row < 400'000; ++row) text += row < 200'000 ? "\"a\",b\n" : "a\",\"b\n";
  options.bad_rows = BadRows::skip;
  EXPECT_EQ(read("t.csv", text, {}).size(), 200'000);
}

TEST_F(TableTest, OtherFilesAreRefusedByWhatTheyAre) {
  EXPECT_THAT(refusal("t.xlsx", std::string("PK\x03\x04\x14\0\x06\0", 8)), HasSubstr("damaged workbook"));
  EXPECT_THAT(refusal("t.xls", "\xd0\xcf\x11\xe0...."), HasSubstr("save it as .xlsx"));
  EXPECT_THAT(refusal("t.jsonl", "# exported\n{\"text\": \"x\", \"label\": 1}\n"),
              HasSubstr("t.jsonl:1: the line is not valid JSON"));
  EXPECT_THAT(refusal("t.csv", " \n\n"), HasSubstr("is empty"));
  EXPECT_THAT(refusal("t.csv", "text,kind\nx,a\n"), HasSubstr(R"(its columns are "text", "kind")"));
  EXPECT_THAT(refusal("t.csv", "text,label,Label\nx,a,b\n"), HasSubstr("more than one column"));
}

TEST_F(TableTest, OneColumnKeepsItsCommasAndItsEmptyTexts) {
  options = {.form = TableForm::automatic_or_text, .hints = {.wanted = {"text"}}};
  EXPECT_EQ(read("t.csv", "text\nwell, yes\n\"\"\n\"no, sir\"\n", {"text"}),
            (Rows{{"well, yes"}, {""}, {"no, sir"}}));
  EXPECT_EQ(read("t.txt", "well, yes\n\n\"no, sir\n", {"text"}), (Rows{{"well, yes"}, {""}, {"\"no, sir"}}));
}

TEST_F(TableTest, NoTextOfAListIsTakenForATitle) {
  options = {.form = TableForm::automatic_or_text, .hints = {.wanted = {"text"}}};
  EXPECT_EQ(read("t.txt", "one\ntext\nthree\n", {"text"}).size(), 3);
  EXPECT_EQ(
      read("t.txt", "Great\nI loved it\nGood sound, text, and picture\nBad, bad, film\n", {"text"}).size(),
      4);
}

TEST_F(TableTest, EmptyRowsAmongThoseToPredictAreNoted) {
  options = {.form = TableForm::automatic_or_text, .hints = {.wanted = {"text"}}, .answers_rows = true};
  EXPECT_EQ(read("t.csv", "text\nhello\n\nworld\n\n", {"text"}).size(), 2);
  EXPECT_THAT(notes, ::testing::ElementsAre(HasSubstr("there are 1 before the last row")));
}

TEST_F(TableTest, ColumnsHaveNumbersWhereThereIsNoHeader) {
  options.header = false;
  EXPECT_EQ(read("t.csv", "a,one\nb,two\n", {"2", "1"}), (Rows{{"one", "a"}, {"two", "b"}}));
}

TEST_F(TableTest, DecimalMarksFollowTheirColumnAndAreNeverGuessed) {
  const auto numbers = [&](const std::string& contents) {
    TableReader table(folder.write("t.csv", contents));
    std::vector<std::optional<double>> values;
    while (const auto row = table.next()) values.push_back(table.number(*row, 1));
    return values;
  };
  EXPECT_THAT(numbers("text;score\na;3,800\nb;\u22121,5\nc;1.234\n"), ElementsAre(3.8, -1.5, std::nullopt));
  EXPECT_THAT(numbers("text,score\na,3.800\nb,\"1,234\"\nc,+2e1\nd,nan\n"),
              ElementsAre(3.8, std::nullopt, 20.0, std::nullopt));
}

TEST(CsvLine, QuotesCellsAndDefusesFormulas) {
  EXPECT_EQ(csv_line(Cells{"a", "b,\"c\"", "", "-1.5", "=1+1", " @x", "-1+A1", "\tx"}),
            "a,\"b,\"\"c\"\"\",,-1.5,'=1+1,' @x,'-1+A1,\"'\tx\"\n");
}

}  // namespace
}  // namespace levin::formats
