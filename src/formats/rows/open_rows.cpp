// Tells a table's form: a binary one by its first bytes, and a text by its name and its first lines.

#include "formats/rows/open_rows.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/arrow/module.hpp"
#include "formats/byte_source.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/json_lines.hpp"
#include "formats/rows/forms.hpp"
#include "formats/rows/json_shapes.hpp"
#include "formats/stored_file.hpp"
#include "formats/table_folder.hpp"

namespace levin::formats {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHeadBytes = 4096;  // They tell what kind of JSON a text is.

bool is_zip(std::string_view start) { return start.starts_with("PK\x03\x04"); }

// A text may well start with "[" too, as in "[1] See above" or "[deleted]".
bool opens_json_list(std::string_view start, const fs::path& path) {
  std::string text(trimmed(start.substr(0, kHeadBytes)));
  if (!text.starts_with('[')) return false;
  if (extension_of(path) == ".json") return true;
  const bool stands_alone = trimmed(std::string_view(text).substr(0, text.find('\n'))) == "[";
  std::erase_if(text, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  return (stands_alone && text.starts_with("[\"")) || text.starts_with("[{\"") ||
         (text.starts_with("[[\"") && text.find(R"(",{"entities":)") != std::string::npos);
}

// spaCy's pairs, one on each line, are no list of rows.
bool has_pairs_by_line(std::string_view start) {
  std::string text(trimmed(start.substr(0, std::min(start.find('\n'), kHeadBytes))));
  std::erase(text, ' ');
  return text.starts_with("[\"") && text.find(R"(",{"entities":)") != std::string::npos;
}

// Whether the text starts with an object that spans lines, or is one line that holds a table.
bool opens_json_value(const FirstLines& start, const fs::path& path, const TableOptions& options) {
  const auto first = std::ranges::find_if_not(start.lines, is_blank);
  const std::string_view line = trimmed(*first);
  const std::string extension = extension_of(path);
  if (line == "{") return true;
  if (!opens_json_object(line)) return false;
  if (!is_json(line))
    return extension != ".jsonl" && extension != ".ndjson" &&
           line.find_first_of("{[,:", line.size() - 1) != std::string_view::npos;
  return start.are_all && std::all_of(first + 1, start.lines.end(), is_blank) &&
         holds_table(line, options, extension != ".json");
}

bool is_json_lines(const FirstLines& start, const fs::path& path) {
  const std::string extension = extension_of(path);
  const auto opens_object = [](std::string_view line) { return trimmed(line).starts_with('{'); };
  return opens_json_object(*std::ranges::find_if_not(start.lines, is_blank)) ||
         ((extension == ".jsonl" || extension == ".ndjson" || extension == ".json") &&
          std::ranges::any_of(start.lines, opens_object));
}

// A list of words may well start with "title" or "class", so a single name makes no header but for "text".
bool shows_table(const FirstLines& start, const fs::path& path, const TableOptions& options) {
  if (has_table_extension(path)) return true;
  if (std::ranges::all_of(start.lines, is_blank)) return false;
  if (opens_json_object(start.lines.front()) || is_fasttext(start.lines.front())) return true;
  const TableLayout layout = find_layout(start.lines, ',', options.hints, start.are_all);
  return options.header && has_header_and_rows(layout, options.hints, start.are_all) &&
         (layout.first_rows.front().size() > 1 || folded(start.lines.front()) == "text");
}

FirstLines read_start(const TextFile& file, const TableOptions& options) {
  FirstLines start = first_lines(*file.lines, options.answers_rows ? 1 : SIZE_MAX);
  if (options.form == TableForm::text_or_automatic && !has_table_extension(file.path)) return start;
  for (std::size_t awaited = 2; std::ranges::all_of(start.lines, is_blank); ++awaited) {
    if (start.are_all || awaited > kSampleLines) refuse("{} is empty", options.name);
    start = first_lines(*file.lines, awaited);
  }
  return start;
}

std::unique_ptr<RowSource> rows_of_text(TextFile file, const TableOptions& options) {
  if (has_yaml_extension(file.path)) return yaml_values(std::move(file), options);
  // A list may be one line of any length, so it is known before a line is asked for.
  const std::string_view head = file.lines->peek({.bytes = kHeadBytes, .awaited_lines = 1});
  const bool has_pairs = has_pairs_by_line(head);
  if (!has_pairs && opens_json_list(head, file.path)) return json_values(std::move(file), options);

  const FirstLines start = read_start(file, options);
  if (has_pairs) return pair_lines(std::move(file), start, options);
  if (options.form == TableForm::text_or_automatic && !shows_table(start, file.path, options))
    return list_of_texts(std::move(file), options);
  if (opens_json_value(start, file.path, options)) return json_values(std::move(file), options);
  if (is_json_lines(start, file.path)) return json_lines(std::move(file), start, options);
  if (is_fasttext(*std::ranges::find_if_not(start.lines, is_blank)))
    return fasttext_lines(std::move(file), start, options);
  return delimited_rows(std::move(file), start, options);
}

}  // namespace

std::optional<bool> TextFile::has_more_rows_than(std::int64_t count, bool quotes_span_lines) const {
  LineReader counted(path, {.encoding = lines->encoding(), .keep_damaged = true});
  bool has_quotes = false;
  for (std::int64_t rows = 0; rows <= count;) {
    const std::optional<std::string_view> line = counted.next();
    if (!line) return false;
    if (line->find_first_not_of(",;|\t ") != std::string_view::npos) ++rows;
    has_quotes = has_quotes || line->find('"') != std::string_view::npos;
  }
  return quotes_span_lines && has_quotes ? std::nullopt : std::optional(true);
}

bool is_table_by_form(const fs::path& path) {
  if (is_folder_or_glob(path)) return true;
  const std::unique_ptr<ByteSource> bytes = decompressed(open_bytes(path));
  const std::string_view start = bytes->peek();
  const std::string_view line = start.substr(0, start.find('\n'));
  const bool spans_lines = trimmed(line) == "{" && opens_json_object(start);
  return spans_lines || is_zip(start) || is_arrow(start) || has_yaml_extension(path) ||
         opens_json_list(start, path) || has_pairs_by_line(start) || is_fasttext(line);
}

std::unique_ptr<RowSource> open_rows(const fs::path& path, const TableOptions& options) {
  if (is_folder_or_glob(path)) return folder_rows(path, options);
  std::unique_ptr<ByteSource> bytes = open_bytes(path);
  const ByteSource* const stored = bytes.get();
  bytes = decompressed(std::move(bytes));
  const bool is_workbook = is_zip(bytes->peek());
  if (is_workbook || is_arrow(bytes->peek())) {
    // Both are read from their end. Once it is open, a copy needs its name no more.
    const StoredFile file = is_pipe(path) || bytes.get() != stored ? StoredFile(*bytes) : StoredFile(path);
    return is_workbook ? sheet_rows(file.path(), options)
                       : arrow_module(options.name).read(file.path(), options.name);
  }
  LineOptions line_options{.encoding = options.encoding, .keep_damaged = true};
  if (extension_of(path) == ".json") line_options.max_line_bytes = kMaxJsonBytes;
  return rows_of_text({path, std::make_unique<LineReader>(std::move(bytes), line_options)}, options);
}

}  // namespace levin::formats
