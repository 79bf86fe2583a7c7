#include "formats/table_start.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json_lines.hpp"
#include "formats/table_layout.hpp"

namespace levin::formats {

namespace fs = std::filesystem;

FirstLines first_lines(LineReader& reader, std::size_t awaited) {
  std::string_view text =
      reader.peek({.bytes = std::size_t{256} << 10, .lines = 8, .awaited_lines = awaited});
  FirstLines start;
  while (!text.empty() && start.lines.size() < kSampleLines) {
    const std::size_t end = text.find('\n');
    if (end == std::string_view::npos && !reader.has_ended()) break;
    std::string_view& line = start.lines.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.ends_with('\r')) line.remove_suffix(1);
  }
  start.are_all = text.empty() && reader.has_ended();
  return start;
}

std::string extension_of(const fs::path& path) {
  const std::string last = folded(path.extension().string());
  return last == ".gz" || last == ".zst" ? folded(path.stem().extension().string()) : last;
}

bool has_table_extension(const fs::path& path) {
  constexpr auto kExtensions = std::to_array<std::string_view>(
      {".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".xlsm", ".ods", ".yml", ".yaml"});
  return has_arrow_extension(path) || std::ranges::count(kExtensions, extension_of(path)) > 0;
}

bool has_yaml_extension(const fs::path& path) {
  return extension_of(path) == ".yml" || extension_of(path) == ".yaml";
}

bool has_arrow_extension(const fs::path& path) {
  const std::string extension = extension_of(path);
  return extension == ".parquet" || extension == ".pq" || extension == ".arrow" || extension == ".feather";
}

std::string warning_if_table(LineReader& reader, const fs::path& path, std::size_t awaited) {
  constexpr std::size_t kEnoughLines = 50;  // A corpus may have a million files.
  FirstLines start = first_lines(reader, awaited);
  start.lines.resize(std::min(start.lines.size(), kEnoughLines));
  if (start.lines.empty()) return {};
  const std::string extension = extension_of(path);
  const bool is_table = extension == ".csv" || extension == ".tsv" ||
                        opens_json_object(start.lines.front()) ||
                        has_header_and_rows(find_layout(start.lines, ',', {}, start.are_all),
                                            {.familiar = {"id", "text", "label"}}, start.are_all);
  if (!is_table) return {};
  return fmt::format(
      "{} looks like a table, but each of its lines is taken as text, from \"{:.60}\" on. Name the column of "
      "the texts with `text_column`",
      reader.name(), start.lines.front());
}

}  // namespace levin::formats
