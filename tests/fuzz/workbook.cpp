// A workbook. The heading says what the input is: the rows of a sheet, of an OpenDocument one, or another
// part.

#include "formats/table.hpp"
#include "fuzz/target.hpp"
#include "support/zip_file.hpp"

void levin::testing::fuzz(std::string_view input, const TempDir& folder) {
  const std::string heading(take_heading(input));
  const std::string rows =
      heading == "rows" ? std::string(input) : "<row><c t='s'><v>0</v></c><c s='1'><v>1</v></c></row>";
  ZipParts parts =
      heading == "ods" ? ods_parts(std::string(input)) : xlsx_parts(rows, "<si><t>text</t></si>");
  if (parts.contains(heading)) parts[heading] = input;

  formats::TableReader table(write_zip(folder.path() / "in.xlsx", parts), {.header = input.size() % 2 == 0});
  // A row may stand a million times.
  for (int count = 0; count < 100; ++count) {
    const auto row = table.next();
    if (!row) break;
    require(row->cells.size() == table.columns().size());
    for (std::size_t column = 0; column < row->cells.size(); ++column)
      require(formats::is_json(row->as_json(column)));
  }
  table.warnings();
}
