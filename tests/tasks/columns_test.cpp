// Which columns of a table are read, and what the model gets of them.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include "formats/cells.hpp"
#include "support/errors.hpp"
#include "support/paths.hpp"
#include "tasks/classification/class_table.hpp"
#include "tasks/embedding/pair_table.hpp"
#include "tasks/multi_label/label_table.hpp"
#include "tasks/question_answering/question_file.hpp"
#include "tasks/tables/fields.hpp"

namespace levin::tasks {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

/// A column's cell in each row.
struct Column {
  std::string name;
  std::function<std::string(int row)> cell;
};

std::string word(int number) {
  return fmt::format("{:c}{:c}{:c}q", 'a' + number % 26, 'a' + number / 26 % 26, 'a' + number / 676 % 26);
}

Column prose(const std::string& name) {
  return {name, [](int row) { return "my order is " + word(row); }};
}

/// "{}" stands for the row's number.
Column numbered(const std::string& name, const std::string& pattern) {
  return {name, [=](int row) { return fmt::format(fmt::runtime(pattern), row); }};
}

Column cycle(const std::string& name, const Strings& cells) {
  return {name, [=](int row) { return cells[row % cells.size()]; }};
}

Column from_row(int first, const Column& column) {
  return {column.name, [=](int row) { return row < first ? "" : column.cell(row); }};
}

Column classes(const std::string& name = "label") { return cycle(name, {"billing", "defect"}); }

class TableColumns : public ::testing::Test {
 protected:
  std::filesystem::path csv(const std::vector<Column>& columns, int rows = 60) const {
    std::string text;
    for (int row = -1; row < rows; ++row) {
      Strings cells;
      for (const Column& column : columns) cells.push_back(row < 0 ? column.name : column.cell(row));
      text += formats::csv_line(cells);
    }
    return folder.write("t.csv", text);
  }

  /// Blank cells are left out.
  std::filesystem::path json_lines(const std::vector<Column>& columns, int rows) const {
    std::string text;
    for (int row = 0; row < rows; ++row) {
      Strings members;
      for (const Column& column : columns) {
        if (const std::string cell = column.cell(row); !cell.empty())
          members.push_back(fmt::format(R"("{}": "{}")", column.name, cell));
      }
      text += fmt::format("{{{}}}\n", fmt::join(members, ", "));
    }
    return folder.write("t.jsonl", text);
  }

  Strings texts_in(const std::filesystem::path& file) {
    reading = {};
    read_class_table({file}, false, reading);
    return reading.head.text_columns;
  }

  std::vector<MultiLabelRow> label_rows(const std::filesystem::path& file,
                                        Guessing guess = Guessing::whole_file) {
    return read_label_table({.path = file, .guess = guess}, reading);
  }

  /// What a classifier of the columns gets of each row. A pair has a bar between its texts.
  Strings answered(const Strings& trained, const std::filesystem::path& file,
                   const TableFormat& format = {}) {
    TextRows rows = rows_to_answer(file, format, {.labels = {"a", "b"}, .text_columns = trained});
    Strings texts;
    while (const auto row = rows.next()) {
      const Text text = rows.text_of(*row);
      texts.push_back(text.second ? text.first + '|' + *text.second : text.first);
    }
    reading.warnings = rows.warnings();
    return texts;
  }

  Strings answered_csv(const Strings& trained, const std::string& contents, const TableFormat& format = {}) {
    return answered(trained, folder.write("new.csv", contents), format);
  }

  std::string refusal(const Strings& trained, const std::string& contents, const TableFormat& format = {}) {
    return testing::error_from<InputError>([&] { answered_csv(trained, contents, format); });
  }

  testing::TempDir folder;
  Reading reading;
};

TEST_F(TableColumns, EachColumnOfProseIsRead) {
  for (const Strings& names :
       {Strings{"subject", "body"}, Strings{"title", "text"}, Strings{"Frage", "Hintergrund", "Wunsch"},
        Strings{"text1", "text2", "text3"}}) {
    std::vector<Column> columns{classes("category")};
    for (const std::string& name : names) columns.push_back(prose(name));
    EXPECT_EQ(texts_in(csv(columns)), names);
  }
  const Column one_word{"Email Subject", word};
  const Column few_sentences = cycle("wish", {"pay me back", "send a new one", "just call me"});
  const Column chinese{"内容", [](int row) { return "我的订单还没有到" + word(row); }};
  EXPECT_THAT(texts_in(csv({one_word, prose("text"), few_sentences, chinese, classes()})),
              ElementsAre("Email Subject", "text", "wish", "内容"));
  const Column mostly_default{"extra",
                              [](int row) { return row < 57 ? "no more to say" : "and also " + word(row); }};
  EXPECT_THAT(texts_in(csv({prose("text"), mostly_default, classes()})), ElementsAre("text", "extra"));
  EXPECT_THAT(texts_in(csv({prose("Anliegen"), classes("Art"), from_row(50, prose("Zusatz"))})),
              ElementsAre("Anliegen", "Zusatz"));
}

TEST_F(TableColumns, AmountsAndSeveralLabelsReadEachColumnOfProseToo) {
  read_class_table({csv({prose("pros"), prose("cons"), prose("advice"), numbered("price", "{}.5")})}, true,
                   reading);
  EXPECT_THAT(reading.head.text_columns, ElementsAre("pros", "cons", "advice"));
  const auto file =
      csv({prose("title"), prose("text"), cycle("bug", {"0", "1"}), cycle("question", {"1", "yes", "0"})});
  label_rows(file);
  EXPECT_THAT(reading.head.text_columns, ElementsAre("title", "text"));
  label_rows(file, Guessing::first_rows);
  EXPECT_THAT(reading.head.text_columns, ElementsAre("text"));
}

TEST_F(TableColumns, WhatIsNoProseIsLeftOutAndNamed) {
  const Column person{"Customer Name", [](int row) { return "Ann Marie " + word(row); }};
  for (const Column& other :
       {numbered("ticket", "T-{}"), numbered("amount", "{}.50"),
        numbered("opened", "2024-03-01 10:{:02}:00 UTC"),
        numbered("when", "Monday, January 5, 2024 at 10:{:02} AM"), numbered("contact", "ann{}@example.com"),
        numbered("who", "Ann Marie Lee <ann{}@example.com>"),
        numbered("page", "https://example.com/a b c/{}"),
        numbered("extra", R"(["one two", "three four", "{}"])"),
        cycle("priority", {"low", "very high", "low"}), cycle("source", {"the form on the web"}),
        prose("order_id"), person}) {
    EXPECT_THAT(texts_in(csv({other, prose("subject"), prose("body"), classes()})),
                ElementsAre("subject", "body"));
    EXPECT_THAT(reading.notes, Contains(HasSubstr("columns left out: \"" + other.name + '"')));
  }
  EXPECT_THAT(texts_in(csv({prose("premise"), prose("hypothesis"), prose("reason"), classes()})),
              ElementsAre("premise", "hypothesis"));
}

TEST_F(TableColumns, AColumnThatRestatesTheLabelIsLeftOut) {
  const Strings meanings{"a question of money", "it does not work"};
  const Column with_a_slip{"meaning", [&](int row) { return meanings[row == 7 ? 0 : row % 2]; }};
  const Column finer =
      cycle("subcategory", {"was charged twice", "came in pieces", "wants money back", "has no power"});
  for (const Column& leak :
       {cycle("label_text", meanings), cycle("description", meanings), with_a_slip, finer}) {
    EXPECT_THAT(texts_in(csv({prose("text"), classes(), leak})), ElementsAre("text"));
    EXPECT_THAT(reading.notes, Contains(HasSubstr(leak.name + "\", which would give the label away")));
  }
  EXPECT_THAT(texts_in(csv({{"subject", word}, classes(), cycle("label_text", meanings)})),
              ElementsAre("subject"));
  label_rows(
      csv({prose("text"), cycle("a", {"0", "1"}), cycle("b", {"1", "0"}), cycle("meaning", meanings)}));
  EXPECT_THAT(reading.head.text_columns, ElementsAre("text"));
}

TEST_F(TableColumns, TwoFieldsAreAPairAndMoreAreJoinedAndNoBlankLosesARow) {
  const auto file = folder.write("t.csv", "a,b,c,label\n one ,two,three,x\n,two,,y\none, ,three,x\n");
  const auto read = [&](const Strings& names) { return read_class_table({file, {names}}, false, reading); };
  const std::vector joined = read({"c", "a", "b"});
  ASSERT_EQ(joined.size(), 3);
  EXPECT_EQ(joined[0].text.first, "three\none\ntwo");
  EXPECT_EQ(joined[1].text.first, "two");
  EXPECT_EQ(joined[2].text.first, "three\none");
  EXPECT_FALSE(joined[0].text.second);
  const std::vector pairs = read({"a", "b"});
  ASSERT_EQ(pairs.size(), 3);
  EXPECT_EQ(pairs[1].text.first, "");
  EXPECT_EQ(pairs[1].text.second, "two");
}

TEST_F(TableColumns, ANewFilesFieldsAreFoundByName) {
  const Strings three{"subject", "body", "notes"};
  EXPECT_THAT(answered_csv(three, "Notes,id,BODY,subject\nn,1,b,s\n"), ElementsAre("s\nb\nn"));
  EXPECT_THAT(answered_csv(three, "body,subject\nb,s\n"), ElementsAre("s\nb"));
  EXPECT_THAT(reading.warnings, ElementsAre(HasSubstr(R"(gets only "subject", "body")")));
  EXPECT_THAT(answered_csv(three, "x,y\na,b\n", {{"y", "x"}}), ElementsAre("b\na"));
  EXPECT_THAT(refusal(three, "subject,question\ns,what is this\nt,and what is that\n"),
              AllOf(HasSubstr(R"(lacks the model's "body", "notes")"), HasSubstr(R"("question")")));

  const Strings two{"subject", "body"};
  EXPECT_THAT(answered_csv(two, "id,subject\n1,s\n"), ElementsAre("s|"));
  EXPECT_THAT(answered_csv(two, "id,text\n1,t\n"), ElementsAre("|t"));
  EXPECT_THAT(answered(two, folder.write("new.txt", "a b\nc d\n")), ElementsAre("|a b", "|c d"));
  EXPECT_EQ(
      answered(two, json_lines({from_row(1200, cycle("subject", {"s"})), cycle("body", {"b"})}, 1201)).back(),
      "s|b");
  EXPECT_THAT(refusal({"premise", "hypothesis"}, "id,premise\n1,a b c\n"), HasSubstr("pair of texts"));
}

TEST(Fields, NamesTellThemFromATruePair) {
  for (const Strings& names : {Strings{"subject", "body"}, Strings{"Review Title", "ReviewText"},
                               Strings{"Betreff", "Nachricht"}, Strings{"notes", "complaint"}}) {
    EXPECT_TRUE(are_fields(names)) << names[0];
    EXPECT_EQ(main_field(names), 1) << names[0];
  }
  for (const Strings& names :
       {Strings{"sentence1", "sentence2"}, Strings{"text", "text_pair"}, Strings{"query", "title"},
        Strings{"source_text", "target_text"}, Strings{"claim", "evidence"}, Strings{"1", "2"}})
    EXPECT_FALSE(are_fields(names)) << names[0];
}

TEST_F(TableColumns, AColumnThatIsKnownByItsNumberMustHoldTexts) {
  const TableFormat headless{.header = false};
  EXPECT_THAT(answered_csv({"1"}, "a b c,7\nd,8\n", headless), ElementsAre("a b c", "d"));
  for (const char* table :
       {"17,a b c\n18,d e f\n", "T-1,a b c\nT-2,d e f\n", "abc,a b c\ndef,d e f\n", "17\n18\n"})
    EXPECT_THAT(refusal({"1"}, table, headless), HasSubstr("trained on column 1")) << table;
  EXPECT_THAT(refusal({"1"}, "1,a b c\n2,d e f\n3,g h i\n"), HasSubstr("trained on column 1"));
  EXPECT_THAT(answered_csv({"1"}, "17,a b c\n", {.text_columns = {"1"}, .header = false}), ElementsAre("17"));

  const Source source{folder.write("t.csv", "id,question,context,answer\n7,who is it,it is Ann,Ann\n"),
                      {},
                      {.text_columns = {"1", "2"}}};
  EXPECT_THAT(testing::error_from<InputError>([&] { read_questions(source, reading); }),
              HasSubstr("trained on column 1"));
  EXPECT_THAT(testing::error_from<InputError>([&] { read_pairs(source, reading); }),
              HasSubstr("trained on column 1"));
}

TEST_F(TableColumns, AFileToTrainOnIsJudgedWhole) {
  constexpr int kRows = 9000;
  const std::vector<Column> flags{prose("text"), cycle("a", {"0", "1"}), cycle("b", {"1", "1", "0"}),
                                  from_row(kRows - 1, cycle("late", {"1"}))};
  for (const auto& file : {csv(flags, kRows), json_lines(flags, kRows)}) {
    EXPECT_THAT(label_rows(file).back().labels, ElementsAre(0, 2));
    EXPECT_THAT(reading.head.labels, ElementsAre("a", "b", "late"));
    label_rows(file, Guessing::first_rows);
    EXPECT_THAT(reading.head.labels, ElementsAre("a", "b"));
  }
  const auto triples =
      json_lines({prose("anchor"), prose("positive"), from_row(1500, prose("negative"))}, 1600);
  EXPECT_EQ(read_pairs({triples}, reading).back().texts.at(2), prose("").cell(1599));

  const Column sorted{"kind", [](int row) { return row < 2000 ? "billing" : "defect"; }};
  const std::vector<Column> tickets{numbered("id", "{}"), prose("body"), sorted,
                                    from_row(2500, prose("wish"))};
  EXPECT_THAT(texts_in(csv(tickets, 3000)), ElementsAre("body", "wish"));
  EXPECT_THAT(texts_in(json_lines(tickets, 3000)), ElementsAre("body", "wish"));
}

TEST_F(TableColumns, FlagsAreReadInAnySpelling) {
  for (const auto& [yes, no] : {std::pair{"1E+00", "0E+00"},
                                {"1.000", "0.000"},
                                {"1,0", "0,0"},
                                {"TRUE", "FALSE"},
                                {"WAHR", "FALSCH"},
                                {"Y", "N"},
                                {"x", ""}}) {
    const std::vector rows = label_rows(csv({prose("text"), cycle("a", {yes, no}), cycle("b", {no, yes})}));
    EXPECT_THAT(reading.head.labels, ElementsAre("a", "b")) << yes;
    EXPECT_THAT(rows[1].labels, ElementsAre(1)) << yes;
  }
  struct Spelling {
    const char* list;
    const char* yes;
    const char* no;
  };
  for (const auto& [list, yes, no] : {Spelling{"[{}, {}, {}]", "1.0", "0.0"},
                                      {"[{} {} {}]", "1.", "0."},
                                      {"[{} {} {}]", " True", "False"},
                                      {"[{},{},{}]", "true", "false"},
                                      {"({}, {}, {})", "1", "0"},
                                      {"{} {} {}", "1", "0"},
                                      {"{};{};{}", "1,0", "0,0"},
                                      {"[{}, {}, {}]", "'1'", "'0'"},
                                      {"array([{}, {}, {}], dtype=float32)", "1.e+00", "0.e+00"},
                                      {"tensor([{}, {}, {}])", "1.", "0."},
                                      {"[{}, {}, {}]", "np.float64(1.0)", "np.float64(0.0)"},
                                      {"[{}, {}, {}]", "np.True_", "np.False_"},
                                      {"c({}, {}, {})", "TRUE", "FALSE"}}) {
    const Strings cells{fmt::format(fmt::runtime(list), yes, no, yes),
                        fmt::format(fmt::runtime(list), no, no, yes), ""};
    const std::vector rows = label_rows(csv({prose("text"), cycle("labels", cells)}));
    EXPECT_THAT(reading.head.labels, ElementsAre("0", "1", "2")) << cells[0];
    EXPECT_THAT(rows[0].labels, ElementsAre(0, 2)) << cells[0];
    EXPECT_THAT(rows[1].labels, ElementsAre(2)) << cells[0];
    EXPECT_THAT(rows[2].labels, ElementsAre()) << cells[0];
  }
}

TEST_F(TableColumns, ListsOfIdsAreNoFlagsAndABadListOfFlagsIsRefused) {
  EXPECT_THAT(label_rows(csv({prose("text"), cycle("labels", {"[0, 1]", "[0, 1]", "[1]"})}))[0].labels,
              ElementsAre(0, 1));
  for (const char* odd : {"[0, 1]", "[0, 0.5, 1]", "[0, 2, 1]"}) {
    const auto file = csv({prose("text"), cycle("labels", {"[0, 1, 0]", "[1, 1, 0]", odd})});
    EXPECT_THAT(testing::error_from<InputError>([&] { label_rows(file); }), HasSubstr("t.csv:4: the label"))
        << odd;
  }
}

}  // namespace
}  // namespace levin::tasks
