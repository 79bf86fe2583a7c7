// The forms that have a row with names on each line: JSON Lines, spaCy's pairs, and fastText's.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/rows/forms.hpp"
#include "formats/rows/json_shapes.hpp"
#include "formats/rows/object_rows.hpp"

namespace levin::formats {
namespace {

constexpr std::string_view kLabelPrefix = "__label__";

class ObjectLines final : public ObjectRows {
 public:
  using ToObject = std::string (*)(std::string_view line);

  ObjectLines(TextFile file, const FirstLines& start, const TableOptions& options, ToObject to_object)
      : ObjectRows(options, "line"), file_(std::move(file)), to_object_(to_object) {
    read_first_rows(start.lines.size(), start.are_all);
  }

  std::optional<bool> has_more_rows_than(std::int64_t count) const override {
    return file_.has_more_rows_than(count, false);
  }

  std::int64_t stored_bytes_read() const override { return file_.lines->stored_bytes_read(); }

 private:
  std::optional<Object> next_object() override {
    LineReader& lines = *file_.lines;
    const std::optional<std::string_view> line = lines.next();
    if (!line) return std::nullopt;
    return Object{is_blank(*line) ? "" : to_object_(*line), lines.line_number(),
                  lines.damaged() ? problem_of_damage(lines) : "", lines.share_read()};
  }

  bool has_arrived() override { return file_.lines->ready(); }

  TextFile file_;
  ToObject to_object_;
};

// A line that is no such pair stays as it is, and is then a bad row.
std::string object_of_pair(std::string_view line) {
  const std::string_view pair = trimmed(line);
  return is_json(pair) ? row_of_pair(pair).value_or(std::string(line)) : std::string(line);
}

// fastText takes any word with the prefix for a label, wherever it stands.
std::string object_of_fasttext(std::string_view line) {
  std::string text;
  Cells labels;
  while (!line.empty()) {
    // A no-break or an ideographic space ends a label too.
    const std::string_view word = line.substr(0, line.find_first_of(" \t"));
    const std::size_t word_end = word.starts_with(kLabelPrefix)
                                     ? std::min({word.find("\u00a0"), word.find("\u3000"), word.size()})
                                     : word.size();
    const std::size_t next_word = std::min(line.find_first_not_of(" \t", word_end), line.size());
    if (line.starts_with(kLabelPrefix)) {
      labels.push_back(quoted_for_json(line.substr(0, word_end).substr(kLabelPrefix.size())));
    } else {
      text += line.substr(0, next_word);
    }
    line.remove_prefix(next_word);
  }
  // fastText's own examples have a comma after the label.
  const std::string_view words = trimmed(std::string_view(text).substr(text.starts_with(", ") ? 2 : 0));
  const std::string label =
      labels.size() == 1 ? labels.front() : fmt::format("[{}]", fmt::join(labels, ", "));
  return json_object({{"text", quoted_for_json(words)}, {"label", label}});
}

}  // namespace

std::unique_ptr<RowSource> json_lines(TextFile file, const FirstLines& start, const TableOptions& options) {
  const auto as_it_is = [](std::string_view line) { return std::string(line); };
  return std::make_unique<ObjectLines>(std::move(file), start, options, as_it_is);
}

std::unique_ptr<RowSource> pair_lines(TextFile file, const FirstLines& start, const TableOptions& options) {
  return std::make_unique<ObjectLines>(std::move(file), start, options, object_of_pair);
}

// In "__label__a,text" the label is a cell of CSV.
bool is_fasttext(std::string_view line) {
  line = trimmed(line);
  const auto is_label = [](std::string_view word) {
    return word.starts_with(kLabelPrefix) && word.find_first_of(",;\"") == std::string_view::npos;
  };
  return is_label(line.substr(0, line.find_first_of(" \t"))) ||
         is_label(line.substr(line.find_last_of(" \t") + 1));
}

std::unique_ptr<RowSource> fasttext_lines(TextFile file, const FirstLines& start,
                                          const TableOptions& options) {
  return std::make_unique<ObjectLines>(std::move(file), start, options, object_of_fasttext);
}

}  // namespace levin::formats
