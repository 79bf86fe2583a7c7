#include "formats/workbook/xlsx_writer.hpp"

#include <fmt/format.h>
#include <zip.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/mapped_file.hpp"
#include "core/scratch_folder.hpp"
#include "formats/cells.hpp"
#include "formats/table.hpp"
#include "formats/utf8.hpp"
#include "formats/workbook/workbook.hpp"
#include "formats/workbook/xlsx_values.hpp"

namespace levin::formats {
namespace {

constexpr std::string_view kAdvice = "write CSV or Parquet instead";
constexpr std::size_t kMaxCellUnits = 32'767;

// All parts but the sheet. "{0}" starts the names of ECMA-376's namespaces, and "{1}" those of its media
// types.
constexpr auto kParts = std::to_array<std::pair<const char*, std::string_view>>({
    {"[Content_Types].xml",
     R"(<Types xmlns="{0}/package/2006/content-types">)"
     R"(<Default Extension="rels" ContentType="{1}-package.relationships+xml"/>)"
     R"(<Default Extension="xml" ContentType="application/xml"/>)"
     R"(<Override PartName="/xl/workbook.xml" ContentType="{1}-officedocument.spreadsheetml.sheet.main+xml"/>)"
     R"(<Override PartName="/xl/styles.xml" ContentType="{1}-officedocument.spreadsheetml.styles+xml"/>)"
     R"(<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{1}-officedocument.spreadsheetml.worksheet+xml"/>)"
     R"(</Types>)"},
    {"_rels/.rels",
     R"(<Relationships xmlns="{0}/package/2006/relationships">)"
     R"(<Relationship Id="rId1" Type="{0}/officeDocument/2006/relationships/officeDocument" Target="xl/workbook.xml"/>)"
     R"(</Relationships>)"},
    {"xl/workbook.xml",
     R"(<workbook xmlns="{0}/spreadsheetml/2006/main" xmlns:r="{0}/officeDocument/2006/relationships">)"
     R"(<bookViews><workbookView/></bookViews>)"
     R"(<sheets><sheet name="Predictions" sheetId="1" r:id="rId1"/></sheets></workbook>)"},
    {"xl/_rels/workbook.xml.rels",
     R"(<Relationships xmlns="{0}/package/2006/relationships">)"
     R"(<Relationship Id="rId1" Type="{0}/officeDocument/2006/relationships/worksheet" Target="worksheets/sheet1.xml"/>)"
     R"(<Relationship Id="rId2" Type="{0}/officeDocument/2006/relationships/styles" Target="styles.xml"/>)"
     R"(</Relationships>)"},
    // Style 1 is for texts, and has the format "Text", so that editing one does not make it a formula. 2 is
    // bold.
    {"xl/styles.xml",
     R"(<styleSheet xmlns="{0}/spreadsheetml/2006/main"><fonts count="2">)"
     R"(<font><sz val="11"/><name val="Calibri"/></font><font><b/><sz val="11"/><name val="Calibri"/></font></fonts>)"
     R"(<fills count="2"><fill><patternFill patternType="none"/></fill>)"
     R"(<fill><patternFill patternType="gray125"/></fill></fills>)"
     R"(<borders count="1"><border/></borders><cellStyleXfs count="1"><xf/></cellStyleXfs>)"
     R"(<cellXfs count="3"><xf xfId="0"/><xf numFmtId="49" xfId="0" applyNumberFormat="1"/>)"
     R"(<xf numFmtId="49" fontId="1" xfId="0" applyNumberFormat="1" applyFont="1"/></cellXfs>)"
     R"(<cellStyles count="1"><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>)"},
});

constexpr std::string_view kSheetStart =
    R"(<worksheet xmlns="{0}/spreadsheetml/2006/main"><sheetViews><sheetView workbookViewId="0">)"
    R"(<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>)";

std::string xml_of(std::string_view part) {
  return R"(<?xml version="1.0" encoding="UTF-8" standalone="yes"?>)" +
         fmt::format(fmt::runtime(part), "http://schemas.openxmlformats.org",
                     "application/vnd.openxmlformats");
}

// Excel counts UTF-16 units, of which a character of four bytes has two.
std::size_t units_of(std::string_view text) {
  return count_characters(text) +
         std::ranges::count_if(text, [](unsigned char byte) { return byte >= 0xf0; });
}

/// The sheet's XML goes to a scratch file, which libzip packs at the end.
class XlsxWriter final : public TableWriter {
 public:
  XlsxWriter(OutputLayout layout, const TableReader& table, AtomicFile& file)
      : layout_(std::move(layout)), table_(table), file_(file) {
    if (std::cmp_greater(layout_.kept.size() + layout_.answer.size(), kMaxSheetColumns))
      refuse("the output would have more than the {} columns of a sheet; {}", kMaxSheetColumns, kAdvice);
    if (table.has_more_rows_than(kMaxSheetRows - 1)) refuse_length();

    std::string widths;
    const auto add_name = [&](const std::string& name, std::optional<std::size_t> source) {
      std::size_t width = count_characters(name);
      for (const Cells& row : table_.sample())
        width = std::max(width, source ? count_characters(row[*source]) : 0);
      widths += fmt::format(R"(<col min="{0}" max="{0}" width="{1}" customWidth="1"/>)", column_ + 1,
                            std::clamp<std::size_t>(width + 2, 14, 80));
      add_text(name, 2);
    };
    for (const OutputLayout::Kept& kept : layout_.kept) add_name(kept.column.name, kept.source);
    for (const OutputColumn& column : layout_.answer) add_name(column.name, std::nullopt);
    sheet_.write(xml_of(kSheetStart) + "<cols>" + widths + "</cols><sheetData>");
    end_row();
  }

  void add(const Row& input, const OutputRow& answer) override {
    if (row_ > kMaxSheetRows) refuse_length();
    line_ = input.line;
    for (const OutputLayout::Kept& kept : layout_.kept)
      add_cell(input.cells[kept.source], input.is_typed(kept.source));
    for (std::size_t i = 0; i < answer.cells.size(); ++i)
      add_cell(answer.cells[i], layout_.answer[i].type != OutputColumn::kText);
    end_row();
  }

  void finish() override {
    sheet_.write("</sheetData></worksheet>");
    sheet_.commit();
    const std::filesystem::path packed = scratch_.path() / "packed";
    Cells parts;  // libzip reads them when it closes.
    parts.reserve(kParts.size());
    std::unique_ptr<zip_t, void (*)(zip_t*)> zip(zip_open(packed.c_str(), ZIP_CREATE, nullptr), zip_discard);
    if (!zip) fail("cannot start a workbook in {}", scratch_.path().string());
    const auto check = [&](bool is_fine) {
      if (!is_fine) fail("cannot write the workbook: {}", zip_strerror(zip.get()));
    };
    const auto add_part = [&](const char* name, zip_source_t* source) {
      constexpr int kQuickLevel = 3;
      const zip_int64_t index = zip_file_add(zip.get(), name, source, 0);
      if (index < 0) zip_source_free(source);
      check(index >= 0 && zip_set_file_compression(zip.get(), index, ZIP_CM_DEFLATE, kQuickLevel) == 0);
    };
    for (const auto& [name, part] : kParts) {
      const std::string& xml = parts.emplace_back(xml_of(part));
      add_part(name, zip_source_buffer(zip.get(), xml.data(), xml.size(), 0));
    }
    add_part("xl/worksheets/sheet1.xml",
             zip_source_file(zip.get(), (scratch_.path() / "sheet").c_str(), 0, 0));
    check(zip_close(zip.get()) == 0);
    std::ignore = zip.release();
    file_.write(MappedFile(packed).text());
  }

 private:
  [[noreturn]] void refuse_length() const {
    refuse("{} has more rows than the {} of a sheet; {}", table_.name(), kMaxSheetRows - 1, kAdvice);
  }

  // A spreadsheet keeps 15 digits, so a longer id stays a text.
  void add_cell(const std::string& cell, bool is_value) {
    constexpr double kLargestExact = 1e15;
    const std::optional<double> number = is_value ? parse_number(cell) : std::nullopt;
    if (number && std::abs(*number) < kLargestExact)
      return add_element("", fmt::format("<v>{}</v>", *number));
    if (is_value && (cell == "true" || cell == "false"))
      return add_element(R"( t="b")", cell == "true" ? "<v>1</v>" : "<v>0</v>");
    add_text(cell, 1);
  }

  void add_text(const std::string& text, int style) {
    if (units_of(text) > kMaxCellUnits) {
      refuse(
          "{}: a text is longer than the {} characters of a sheet's cell; {}, or leave its column out of "
          "`kept_columns`",
          row_ == 1 ? table_.name() : table_.place(line_), kMaxCellUnits, kAdvice);
    }
    if (text.empty()) return add_element("", "");
    add_element(fmt::format(R"( s="{}" t="inlineStr")", style),
                R"(<is><t xml:space="preserve">)" + with_xlsx_escapes(text) + "</t></is>");
  }

  void add_element(std::string_view attributes, std::string_view contents) {
    cells_ += fmt::format(R"(<c r="{}{}"{}>{}</c>)", letters_of(column_++), row_, attributes, contents);
  }

  void end_row() {
    sheet_.write(fmt::format(R"(<row r="{}">{}</row>)", row_++, std::exchange(cells_, {})));
    column_ = 0;
  }

  OutputLayout layout_;
  const TableReader& table_;
  AtomicFile& file_;
  ScratchFolder scratch_{temporary_folder(), "levin-workbook-"};
  AtomicFile sheet_{scratch_.path() / "sheet"};
  std::string cells_;
  std::int64_t row_ = 1;
  std::int64_t column_ = 0;
  std::int64_t line_ = 0;  // Of the input.
};

}  // namespace

std::unique_ptr<TableWriter> xlsx_writer(OutputLayout layout, const TableReader& table, AtomicFile& file) {
  return std::make_unique<XlsxWriter>(std::move(layout), table, file);
}

}  // namespace levin::formats
