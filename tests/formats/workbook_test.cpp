#include "core/files.hpp"
#include "formats/json.hpp"
#include "formats/table_support.hpp"
#include "formats/table_writer.hpp"
#include "formats/workbook/xlsx_values.hpp"
#include "support/zip_file.hpp"

namespace levin::formats {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr const char* kHeader = R"(<row><c t="str"><v>text</v></c><c t="str"><v>label</v></c></row>)";

class Workbooks : public FormTest {
 protected:
  std::filesystem::path save(const testing::ZipParts& parts) {
    return testing::write_zip(folder.path() / "a.xlsx", parts);
  }
  std::filesystem::path sheet(const std::string& rows, const std::string& strings = "") {
    return save(testing::xlsx_parts(kHeader + rows, strings));
  }

  std::filesystem::path copy_as_workbook(const std::filesystem::path& input) {
    TableReader table(input);
    AtomicFile file(folder.path() / "out.xlsx");
    const auto writer =
        open_writer(OutputForm::workbook, {.kept = {{{"text"}, 0}}, .answer = {{"label"}}}, table, file);
    while (const auto row = table.next()) writer->add(*row, {{row->cells[1]}});
    writer->finish();
    file.commit();
    return folder.path() / "out.xlsx";
  }
};

TEST_F(Workbooks, EachKindOfCellGivesItsValue) {
  const std::string strings =
      "<si><r><t>bo</t></r><r><t>ld_x000D_\nx_x005F_x0041_</t></r><rPh><t>guide</t></rPh></si>";
  const std::string rows = R"(
    <x:row r="3"><x:c r="A3" t="s"><x:v>0</x:v></x:c><x:c r="B3"><x:v>4.0999999999999996</x:v></x:c></x:row>
    <row><c t="inlineStr"><is><t>_xD83C__xDF89_</t></is></c><c t="b"><v>1</v></c></row>
    <row><c s="1"><v>45322</v></c><c s="1"><v>45322.5</v></c></row>
    <row><c t="str"><f>A1</f><v>shown</v></c><c t="e"><f>1/0</f><v>#DIV/0!</v></c></row>
    <row><c><f>) great</f><v></v></c><c><v>1.2E+16</v></c></row>
    <row r="9"><c r="B9"><v>3.0</v></c><c r="XFD9" s="1"/></row>)";
  EXPECT_EQ(rows_of(sheet(rows, strings)), (Rows{{"bold\nx_x0041_", "4.1"},
                                                 {"🎉", "true"},
                                                 {"2024-01-31", "2024-01-31 12:00:00"},
                                                 {"shown", "#DIV/0!"},
                                                 {"=) great", "12000000000000000"},
                                                 {"", "3"}}));
}

TEST_F(Workbooks, AFormulaWithoutAValueIsNamedWithItsSheetAndRow) {
  TableReader table(sheet(R"xml(<row r="7"><c t="str"><v>a</v></c><c><f>LEN(A7)</f><v/></c></row>)xml"));
  const Row row = table.next().value();
  EXPECT_THAT(
      testing::error_from<InputError>([&] { table.reject(row, "the label is blank"); }),
      AllOf(HasSubstr("a.xlsx, sheet \"Data\", row 7: the label is blank"), HasSubstr("has no saved value")));
  EXPECT_THAT(table.warnings(), ElementsAre(HasSubstr("read as blank: 1")));
}

TEST_F(Workbooks, OpenDocumentRepeatsRowsAndCells) {
  const std::string rows = R"(
    <table:table-row><table:table-cell><text:p>text</text:p></table:table-cell><table:table-cell><text:p>label</text:p></table:table-cell></table:table-row>
    <table:table-row table:number-rows-repeated="2"><table:table-cell><office:annotation><text:p>note</text:p></office:annotation>
      <text:p>a<text:s text:c="2"/><text:span>b</text:span></text:p><text:p>c</text:p></table:table-cell>
      <table:table-cell office:value-type="percentage" office:value="0.5"><text:p>50 %</text:p></table:table-cell>
      <table:table-cell table:number-columns-repeated="16000"/></table:table-row>
    <table:table-row><table:table-cell table:number-columns-repeated="2"><text:p>d</text:p></table:table-cell></table:table-row>
    <table:table-row table:number-rows-repeated="1048570"><table:table-cell/></table:table-row>)";
  EXPECT_EQ(rows_of(save(testing::ods_parts(rows))),
            (Rows{{"a  b\nc", "0.5"}, {"a  b\nc", "0.5"}, {"d", "d"}}));
}

std::string row_of(const Cells& cells) {
  std::string row = "<row>";
  for (const std::string& cell : cells) row += "<c t='str'><v>" + cell + "</v></c>";
  return row + "</row>";
}

testing::ZipParts merged(const std::string& rows, const Cells& ranges) {
  testing::ZipParts parts = testing::xlsx_parts(rows);
  std::string merges = "<mergeCells>";
  for (const std::string& range : ranges) merges += "<mergeCell ref='" + range + "'/>";
  std::string& sheet = parts["xl/sheet.xml"];
  sheet.insert(sheet.find("</worksheet>"), merges + "</mergeCells>");
  return parts;
}

TEST_F(Workbooks, AMergedCellGivesItsValueToEachOfItsRows) {
  const std::string rows = kHeader + row_of({"a", "x"}) + row_of({"b"}) + row_of({"c", "covered"}) +
                           row_of({"d"}) + row_of({"tall", "y"}) + row_of({}) + row_of({"wide"}) +
                           row_of({"", "z"});
  EXPECT_EQ(
      rows_of(save(merged(rows, {"B6:B7", "A6:A7", "B2:B4", "A8:B8", "A9:A10", "", "B0:7", "ZZZZ2:ZZZZ9"}))),
      (Rows{{"a", "x"}, {"b", "x"}, {"c", "x"}, {"d", ""}, {"tall", "y"}, {"wide", ""}, {"", "z"}}));

  const std::string open_document = R"(
    <table-row><table-cell><p>label</p></table-cell><table-cell><p>text</p></table-cell></table-row>
    <table-row><table-cell number-rows-spanned="3" value-type="float" value="1.5"/><table-cell><p>a</p></table-cell></table-row>
    <table-row number-rows-repeated="3"><covered-table-cell/><table-cell><p>b</p></table-cell></table-row>)";
  const auto file = save(testing::ods_parts(open_document));
  EXPECT_EQ(rows_of(file), (Rows{{"a", "1.5"}, {"b", "1.5"}, {"b", "1.5"}, {"b", ""}}));
  TableReader table(file, options);
  table.next();
  EXPECT_TRUE(table.next().value().is_typed(0));
}

TEST_F(Workbooks, AMergedNameOfAColumnIsNoValue) {
  const auto file = save(merged(kHeader + row_of({"a"}) + row_of({"b", "x"}), {"B1:B2"}));
  EXPECT_EQ(rows_of(file), (Rows{{"a", ""}, {"b", "x"}}));
  EXPECT_EQ(TableReader(file, options).sample(), (Rows{{"a", ""}, {"b", "x"}}));
}

TEST_F(Workbooks, DamageAndLimitsAreRefused) {
  EXPECT_THAT(refusal_of(sheet("<row><c t='s'><v>5</v></c></row>")),
              HasSubstr("row 2 refers to a text that it lacks"));
  EXPECT_THAT(refusal_of(sheet("<row>")), HasSubstr("damaged workbook"));
  EXPECT_THAT(refusal_of(sheet("<row r='1'><c><v>5</v></c></row>")), HasSubstr("out of order"));
  EXPECT_THAT(refusal_of(sheet("<row r='1048577'><c><v>5</v></c></row>")),
              HasSubstr("limit of 1048576 rows"));
  EXPECT_THAT(refusal_of(sheet("<row><c r='XFE2'><v>5</v></c></row>")), HasSubstr("limit of 16384 columns"));
  std::string deep;
  for (int i = 0; i < 100; ++i) deep = "<a>" + deep + "</a>";
  EXPECT_THAT(refusal_of(sheet(deep)), HasSubstr("limit of 64 levels"));
  testing::ZipParts parts = testing::xlsx_parts("");
  EXPECT_THAT(refusal_of(save(parts)), HasSubstr("is empty"));
  parts["xl/sheet.xml"] = "<a>" + std::string(std::size_t{64} << 20, ' ') + "</a>";
  EXPECT_THAT(refusal_of(save(parts)), HasSubstr("200 times its size"));
  EXPECT_THAT(refusal_of(save({{"a.csv", "text,label\n"}})), HasSubstr("no workbook; unpack it"));
  const std::string whole = read_file(sheet(""));
  EXPECT_THAT(refusal_of(folder.write("cut.xlsx", whole.substr(0, whole.size() / 2))),
              HasSubstr("damaged workbook"));
}

TEST_F(Workbooks, OneTextInEveryCellCannotFillTheMemory) {
  std::string rows;
  for (int i = 0; i < 2000; ++i) rows += "<row><c t='s'><v>0</v></c></row>";
  TableReader table(sheet(rows, "<si><t>" + std::string(std::size_t{1} << 20, 'a') + "</t></si>"), options);
  int read = 0;
  EXPECT_THAT(testing::error_from<InputError>([&] {
                while (table.next()) ++read;
              }),
              HasSubstr("expands to over 1 GiB"));
  // Each MiB counts once, and the file's own size allows a few more.
  EXPECT_NEAR(read, 1026, 3);
}

TEST_F(Workbooks, AnyTextsSurviveWritingAndReading) {
  std::mt19937 random(2);
  Rows rows{{"=1+1", "007"}, {"@a", "TRUE"}};
  for (int i = 0; i < 2000; ++i) rows.push_back({awkward_text(random), awkward_text(random)});
  std::string lines;
  for (const Cells& row : rows)
    lines += json_object({{"text", quoted_for_json(row[0])}, {"label", quoted_for_json(row[1])}}) + '\n';
  EXPECT_EQ(rows_of(copy_as_workbook(folder.write("a.jsonl", lines))), rows);
}

TEST_F(Workbooks, ATextThatNoCellHoldsIsRefusedAndNotCut) {
  const auto input = folder.write("a.csv", "text,label\na,b\n" + std::string(32'768, 'c') + ",d\n");
  EXPECT_THAT(testing::error_from<InputError>([&] { copy_as_workbook(input); }),
              HasSubstr("a.csv:3: a text is longer than the 32767"));
  EXPECT_FALSE(is_present(folder.path() / "out.xlsx"));
}

TEST(XlsxValues, ColumnsAndTheirLettersAgree) {
  EXPECT_EQ(letters_of(16'383), "XFD");
  for (std::int64_t column = 0; column < 16'384; ++column)
    ASSERT_EQ(column_of(letters_of(column) + "12"), column);
}

TEST(XlsxValues, AFormulaIsToldFromATextThatStartsLikeOne) {
  for (const char* formula : {"concatenate(a2,a3)", "[@Subject]&[@Body]", "$B$2"})
    EXPECT_TRUE(is_true_formula(formula)) << formula;
  for (const char* text : {") great", "> see above", "== hello =="})
    EXPECT_FALSE(is_true_formula(text)) << text;
}

TEST(XlsxValues, DatesFollowTheirEpochAndFormat) {
  EXPECT_EQ(date_of(59, false), "1900-02-28");
  EXPECT_EQ(date_of(61, false), "1900-03-01");
  EXPECT_EQ(date_of(43'860, true), "2024-01-31");
  EXPECT_EQ(date_of(0.75, false), "18:00:00");
  EXPECT_EQ(date_of(-1, false), std::nullopt);
  EXPECT_TRUE(is_date_format(164, "[$-407]d\\.m\\.yyyy"));
  for (const char* code : {"General", "0.00\" days\"", "[Red]0", "0\\m", "0.0E+00", "[h]:mm"})
    EXPECT_FALSE(is_date_format(164, code)) << code;
}

}  // namespace
}  // namespace levin::formats
