#pragma once

#include <filesystem>
#include <memory>

#include "formats/line_reader.hpp"
#include "formats/rows/row_source.hpp"
#include "formats/table_start.hpp"

/// The sources that `open_rows` chooses from.
namespace levin::formats {

/// A file of text whose reader has not moved yet.
struct TextFile {
  std::filesystem::path path;
  std::unique_ptr<LineReader> lines;

  /// What the number of lines tells of the number of rows, since lines are far quicker to count.
  /// `quotes_span_lines` is for CSV, whose rows may then be fewer.
  std::optional<bool> has_more_rows_than(std::int64_t count, bool quotes_span_lines) const;
};

/// Each line is a text, in the column "text".
std::unique_ptr<RowSource> list_of_texts(TextFile file, const TableOptions& options);

/// Cells between commas, semicolons, tabs or bars; or a list of texts, where the options allow for one.
std::unique_ptr<RowSource> delimited_rows(TextFile file, FirstLines start, const TableOptions& options);

std::unique_ptr<RowSource> json_lines(TextFile file, const FirstLines& start, const TableOptions& options);

/// spaCy's pairs of a text and its entities, one on each line.
std::unique_ptr<RowSource> pair_lines(TextFile file, const FirstLines& start, const TableOptions& options);

/// A JSON list, which is streamed; one object that holds a table; or objects that span lines.
std::unique_ptr<RowSource> json_values(TextFile file, const TableOptions& options);

/// What would be one of those, if it were JSON.
std::unique_ptr<RowSource> yaml_values(TextFile file, const TableOptions& options);

/// Lines such as "__label__spam Buy now", in the columns "text" and "label".
bool is_fasttext(std::string_view line);
std::unique_ptr<RowSource> fasttext_lines(TextFile file, const FirstLines& start,
                                          const TableOptions& options);

/// A sheet of an Office Open XML or OpenDocument workbook.
std::unique_ptr<RowSource> sheet_rows(const std::filesystem::path& file, const TableOptions& options);

/// The shards of one table, or a text in each file with its folder for a class.
std::unique_ptr<RowSource> folder_rows(const std::filesystem::path& folder_or_glob,
                                       const TableOptions& options);

}  // namespace levin::formats
