#pragma once

#include <zip.h>

#include <filesystem>
#include <map>
#include <string>

namespace levin::testing {

using ZipParts = std::map<std::string, std::string>;

inline std::filesystem::path write_zip(const std::filesystem::path& path, const ZipParts& parts) {
  zip_t* const zip = zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr);
  for (const auto& [name, bytes] : parts)
    zip_set_file_compression(
        zip, zip_file_add(zip, name.c_str(), zip_source_buffer(zip, bytes.data(), bytes.size(), 0), 0),
        ZIP_CM_DEFLATE, 6);
  zip_close(zip);
  return path;
}

/// The least that makes a workbook of one sheet, "Data". Its style 1 shows dates.
inline ZipParts xlsx_parts(const std::string& rows, const std::string& strings = "") {
  return {
      {"_rels/.rels", R"(<R><Relationship Id="1" Type="/officeDocument" Target="/xl/workbook.xml"/></R>)"},
      {"xl/workbook.xml", R"(<workbook><sheet name="Data" r:id="1"/></workbook>)"},
      {"xl/_rels/workbook.xml.rels", R"(<R><Relationship Id="1" Type="/worksheet" Target="sheet.xml"/>
            <Relationship Id="2" Type="/sharedStrings" Target="strings.xml"/>
            <Relationship Id="3" Type="/styles" Target="styles.xml"/></R>)"},
      {"xl/styles.xml", R"(<s><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs></s>)"},
      {"xl/strings.xml", "<sst>" + strings + "</sst>"},
      {"xl/sheet.xml", "<worksheet><sheetData>" + rows + "</sheetData></worksheet>"}};
}

inline ZipParts ods_parts(const std::string& rows) {
  return {{"content.xml", R"(<d><office:body><office:spreadsheet><table:table table:name="Data">)" + rows +
                              "</table:table></office:spreadsheet></office:body></d>"}};
}

}  // namespace levin::testing
