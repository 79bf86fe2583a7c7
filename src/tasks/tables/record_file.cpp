#include "tasks/tables/record_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/atomic_file.hpp"
#include "core/fail.hpp"
#include "core/memory.hpp"
#include "formats/byte_source.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "tasks/tables/json_cells.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;
using formats::Json;

enum class JsonForm : std::uint8_t { other, one_value, lists_by_line };

JsonForm form_of(formats::LineReader& lines) {
  constexpr std::size_t kEnough = 4096;
  std::string start(formats::trimmed(lines.peek({.bytes = kEnough})).substr(0, kEnough));
  std::erase_if(start, [](char c) { return c == ' ' || c == '\t' || c == '\r'; });
  const auto has = [&](const char* part) { return start.find(part) != std::string::npos; };
  const bool has_object_lines = has("}\n{");
  std::erase(start, '\n');
  if (start.starts_with("[\"") && has(R"(",{"entities":)")) return JsonForm::lists_by_line;
  const bool wraps_list =
      start.starts_with("{\"") && !has_object_lines && (has(R"("data":[{)") || has(R"("annotations":[[")"));
  return wraps_list || start.starts_with("[{") || start.starts_with("[[") ? JsonForm::one_value
                                                                          : JsonForm::other;
}

// A row for each question. Its answer is blank where it has none.
template <class Sink>
void questions_of(const Json& article, const Sink& sink) {
  for (const Json& paragraph : items_of(member(article, {"paragraphs"}))) {
    for (const Json& question : items_of(member(paragraph, {"qas"}))) {
      sink({{"id", member(question, {"id"})},
            {"title", member(article, {"title"})},
            {"question", member(question, {"question"})},
            {"context", member(paragraph, {"context"})},
            {"answers",
             member(question, {"is_impossible"}) == true ? Json() : member(question, {"answers"})}});
    }
  }
}

// Its data, with the first annotation under "spans" and "labels"; or null if nobody has labelled it.
Json row_of_task(const Json& task) {
  for (const Json& annotation : items_of(task["annotations"])) {
    if (member(annotation, {"was_cancelled"}) == true) continue;
    Json row = task["data"];
    row["spans"] = row["labels"] = Json::array();
    for (const Json& result : items_of(member(annotation, {"result"}))) {
      const Json& value = member(result, {"value"});
      if (value.contains("start")) row["spans"].push_back(value);
      for (const Json& choice : items_of(member(value, {"choices"}))) row["labels"].push_back(choice);
    }
    return row;
  }
  return {};
}

Json row_of(const Json& item) {
  if (member(item, {"data"}).is_object() && item.contains("annotations")) return row_of_task(item);
  if (item.is_array() && item.size() == 2 && item[1].contains("entities"))
    return {{"text", item[0]}, {"entities", item[1]["entities"]}};
  return item;
}

std::string name_of(const fs::path& path) { return path == "-" ? "standard input" : path.string(); }

bool is_pipe(const fs::path& path) {
  std::error_code absent;
  return path == "-" || !fs::is_regular_file(path, absent);
}

}  // namespace

RecordFile::RecordFile(const fs::path& path) : path_(path), name_(name_of(path)) {
  if (is_pipe(path)) copy_pipe();
}

RecordFile::RecordFile(const fs::path& path, const std::string& encoding, Pipes pipes)
    : path_(path), name_(name_of(path)) {
  if (is_pipe(path)) {
    if (pipes == Pipes::stream) return;
    copy_pipe();
  }
  rewrite_json(encoding);
}

formats::TableOptions RecordFile::adapted(formats::TableOptions options) const {
  options.name = name_;
  if (is_rewritten_) options.encoding = "auto";
  return options;
}

fs::path RecordFile::scratch_file(const char* name) {
  if (!scratch_) scratch_.emplace(temporary_folder(), "levin-records-");
  return scratch_->path() / name;
}

void RecordFile::copy_pipe() {
  constexpr std::int64_t kMostBytes = std::int64_t{16} << 30;  // An endless pipe must not fill the disk.
  const auto source = formats::open_bytes(path_);
  AtomicFile copy(path_ = scratch_file("copy"));
  std::int64_t bytes = 0;
  for (std::string_view block = source->read(); !block.empty(); block = source->read()) {
    bytes += std::ssize(block);
    if (bytes > kMostBytes)
      refuse("{} is a pipe with more than the limit of {}; save it as a file", name_,
             format_bytes(kMostBytes));
    copy.write(block);
  }
  copy.commit();
}

void RecordFile::rewrite_json(const std::string& encoding) {
  formats::LineReader lines(path_, {.encoding = encoding, .max_line_bytes = formats::kMaxJsonBytes});
  const JsonForm form = form_of(lines);
  if (form == JsonForm::other) return;
  std::string text;
  while (const auto line = lines.next()) {
    if (form == JsonForm::lists_by_line && !formats::is_blank(*line))
      text += text.find('[') == text.npos ? '[' : ',';
    if (text.append(*line).append("\n").size() > formats::kMaxJsonBytes) {
      refuse("{} is one JSON value of more than the limit of {}; save it as JSON Lines", name_,
             format_bytes(formats::kMaxJsonBytes));
    }
  }
  text.back() = form == JsonForm::lists_by_line ? ']' : ' ';
  const Json whole = formats::parse_json(formats::with_finite_numbers(text), name_);

  AtomicFile copy(path_ = scratch_file("rows.jsonl"));
  std::int64_t empty_items = 0;
  const auto write = [&](const Json& row) {
    empty_items += row.is_null() ? 1 : 0;
    copy.write((row.is_null() ? "" : formats::to_text(row)) + '\n');
  };
  bool has_questions = false;
  for (const Json& item : items_of(whole.is_array() ? whole : member(whole, {"data", "annotations"}))) {
    has_questions = item.contains("paragraphs");
    has_questions ? questions_of(item, write) : write(row_of(item));
  }
  copy.commit();
  if (empty_items > 0)
    warnings_.push_back(
        fmt::format("{}: items that nobody has labelled are left out: {}", name_, empty_items));
  name_ += has_questions ? " (by question)" : " (by item)";
  is_rewritten_ = true;
}

}  // namespace levin::tasks
