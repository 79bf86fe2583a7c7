#include "tasks/tagging/word_table.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/numbered_columns.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::TableReader;

bool is_one_item(const std::string& cell) {
  const std::string_view item = formats::trimmed(cell);
  return item.find(' ') == item.npos && !(item.size() > 1 && item.starts_with('[') && item.ends_with(']'));
}

// Follows a column that may number the sentences, or the words in them.
class Numbering {
 public:
  Numbering(std::size_t column, bool is_of_sentences) : column_(column), is_of_sentences_(is_of_sentences) {}

  void add(const Cells& row) {
    const std::string cell = is_placeholder(row[column_]) ? "" : formats::folded(row[column_]);
    const std::optional<double> number = formats::parse_number(cell);
    const bool changes = !cell.empty() && cell != last_ && (!number || number != last_number_);
    const bool restarts = number && *number <= 1 && (!last_number_ || *number <= *last_number_);
    if (restarts || (number && last_number_ && *number == *last_number_ + 1)) ++counted_;
    changes_.push_back(changes);
    restarts_.push_back(restarts);
    if (cell.empty()) return;
    last_ = cell;
    last_number_ = number;
  }

  /// Whether each row begins a sentence. Nothing if the column does not show that, as one of row ids does
  /// not.
  std::optional<std::vector<bool>> beginnings() const {
    const auto changes = static_cast<std::size_t>(std::ranges::count(changes_, true));
    if (10 * changes < 9 * changes_.size())
      return is_of_sentences_ || changes > 1 ? std::optional(changes_) : std::nullopt;
    const bool counts_words = 10 * counted_ >= 9 * changes_.size() && std::ranges::count(restarts_, true) > 1;
    return counts_words ? std::optional(restarts_) : std::nullopt;
  }

  bool is_of_sentences() const { return is_of_sentences_; }

 private:
  std::size_t column_;
  bool is_of_sentences_;  // By its name.
  std::string last_;
  std::optional<double> last_number_;
  std::size_t counted_ = 0;  // The rows whose number is the next one, or a first one.
  std::vector<bool> changes_;
  std::vector<bool> restarts_;
};

// Those that are named for sentences come first.
std::vector<Numbering> numberings_of(const TableReader& table, std::size_t words,
                                     std::optional<std::size_t> tags) {
  std::vector<Numbering> numberings;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    const std::string& name = table.columns()[column];
    const std::string stem = stem_of(name);
    const bool numbers_tags = stem.starts_with("tag") || stem.starts_with("label") || stem.starts_with("ner");
    const bool may_count = (is_id(table, column) && !numbers_tags) || stem == "position";
    if (column != words && column != tags && (names_sentences(name) || may_count))
      numberings.emplace_back(column, names_sentences(name));
  }
  std::ranges::stable_partition(numberings, &Numbering::is_of_sentences);
  return numberings;
}

// Sentences may be numbered anew in each document, so each column that shows a beginning counts. Another id
// counts only where no column is named for sentences.
std::vector<bool> beginnings_of(const std::vector<Numbering>& numberings,
                                const std::vector<std::int64_t>& lines) {
  std::vector<bool> begins(lines.size());
  bool is_numbered = false;
  for (const Numbering& numbering : numberings) {
    const std::optional<std::vector<bool>> own = numbering.beginnings();
    if (!own || (is_numbered && !numbering.is_of_sentences())) continue;
    is_numbered = true;
    for (std::size_t i = 0; i < begins.size(); ++i) begins[i] = begins[i] || (*own)[i];
  }
  if (is_numbered) return begins;
  for (std::size_t i = 1; i < begins.size(); ++i) begins[i] = lines[i] > lines[i - 1] + 1;
  const auto gaps = static_cast<std::size_t>(std::ranges::count(begins, true));
  return gaps > 0 && gaps + 1 < begins.size() ? begins : std::vector<bool>();
}

}  // namespace

bool names_sentences(const std::string& column) {
  const std::string own = stem_of(column);
  for (const std::string stem : {"sentence", "sent", "document", "doc"}) {
    for (const char* ending : {"", "id", "idx", "index", "no", "nr", "num", "number"}) {
      if (own == stem + ending) return true;
    }
  }
  return false;
}

std::optional<std::size_t> word_column(const TableReader& table, const Source& source,
                                       std::optional<std::size_t> tags) {
  const Cells& given = source.format.text_columns;
  const std::optional<std::size_t> usual =
      first_column(table, {"word", "words", "token", "tokens", "form", tags ? "text" : ""});
  const std::optional<std::size_t> words = given.empty() ? usual : table.column(given.front());
  // A text in a script without spaces looks like one word. Without tags, only the column's name can tell.
  if (!tags && words != usual) return std::nullopt;
  const auto is_single = [&](std::size_t column) { return is_mostly(table.sample(), column, is_one_item); };
  return words && is_single(*words) && (!tags || is_single(*tags)) ? words : std::nullopt;
}

void read_word_table(TableReader& table, const Source& source, std::size_t words,
                     std::optional<std::size_t> tags, TaggedRows& rows, Reading& reading) {
  std::vector<Numbering> numberings = numberings_of(table, words, tags);
  Cells all_words;
  Cells all_tags;
  std::vector<std::int64_t> lines;
  read_rows(table, source, {words, tags.value_or(words)}, std::nullopt, reading,
            [&](const formats::Row& row) {
              for (Numbering& numbering : numberings) numbering.add(row.cells);
              all_words.emplace_back(formats::trimmed(row.cells[words]));
              all_tags.push_back(tags ? row.cells[*tags] : "O");
              lines.push_back(row.line);
            });
  const std::vector<bool> begins = beginnings_of(numberings, lines);
  if (begins.empty()) {
    refuse(
        "{} has one word in each row, and nothing shows where a sentence ends. Number the sentences in a "
        "column "
        "\"sentence\", and keep the words of each together",
        table.name());
  }
  for (std::size_t next = 0; next < lines.size();) {
    Cells own_words;
    Cells own_tags;
    std::vector<std::int64_t> own_lines;
    for (const std::size_t first = next; next < lines.size() && (next == first || !begins[next]); ++next) {
      // pandas leaves a blank where it took a word such as "None" for a missing value.
      if (all_words[next].empty()) continue;
      own_words.push_back(std::move(all_words[next]));
      own_tags.push_back(std::move(all_tags[next]));
      own_lines.push_back(lines[next]);
    }
    if (!own_words.empty()) rows.add_words(std::move(own_words), own_tags, own_lines);
  }
  if (rows.size() == 0) refuse("{} has no words in its column \"{}\"", table.name(), table.columns()[words]);
}

}  // namespace levin::tasks
