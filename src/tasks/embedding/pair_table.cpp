#include "tasks/embedding/pair_table.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/columns.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::Row;
using formats::TableReader;
using Indices = std::vector<std::size_t>;

// The usual names of each text.
std::array<Cells, 3> usual_names() {
  return {
      Cells{"anchor", "query", "question", "sentence1", "question1", "text1", "text_a", "premise", "title"},
      Cells{"positive", "pos", "passage", "document", "context", "answer", "sentence2", "question2", "text2",
            "text_b", "hypothesis", "body", "text"},
      Cells{"negative", "neg", "hard_negative", "negative_1"}};
}

// Those that are named; else those of training; else usual ones; else the only two with sentences.
Indices text_columns(const TableReader& table, const Source& source) {
  Indices columns;
  for (const std::string& name : source.format.text_columns) columns.push_back(table.column(name));
  if (columns.size() == 1 || columns.size() > 3)
    refuse("`text_columns` must name two columns for this task, or three");
  if (!columns.empty()) return columns;
  const Cells& trained = source.trained.text_columns;
  for (Cells names : usual_names()) {
    if (columns.size() < trained.size()) names.insert(names.begin(), trained[columns.size()]);
    const std::optional<std::size_t> column = first_column(table, names);
    if (!column || std::ranges::count(columns, *column) > 0) break;
    columns.push_back(*column);
  }
  if (columns.size() > 1) {
    if (source.guess == Guessing::whole_file) expect_texts_by_number(table, columns, source.trained);
    return columns;
  }
  columns = prose_columns(table);
  // A file without a header would lose its first row.
  const auto is_name = [&](std::size_t column) { return formats::reads_like_name(table.columns()[column]); };
  if (source.format.header ? columns.size() == 2 && std::ranges::all_of(columns, is_name)
                           : columns.size() == 2 || columns.size() == 3)
    return columns;
  refuse(
      "{}: cannot tell which of the columns {} hold the texts that belong together; use `text_columns`, and "
      "`header = false` if those are not names",
      table.name(), quoted_list(table.columns()));
}

// A label is a score if it is yes or no, or has fractions. Classes such as NLI's 0, 1 and 2 have no such
// order.
bool is_score(const TableReader& table, std::size_t label, const Source& source) {
  const auto most_are = [&](const auto& test) {
    return is_mostly(table.sample(), label, [&](const std::string& cell) { return test(label_key(cell)); });
  };
  if (most_are([](const std::string& key) { return key == "true" || key == "false"; })) return true;
  if (!most_are([](const std::string& key) { return formats::parse_number(key).has_value(); }))
    return source.format.text_columns.empty();
  std::set<std::string> values;
  for (const Cells& row : table.sample()) values.insert(label_key(row[label]));
  if (values.size() <= 2 ||
      std::ranges::any_of(values, [](const std::string& key) { return key.find('.') != key.npos; }))
    return true;
  refuse(
      "{}: \"{}\" may hold classes. If it is higher for texts that are more alike, name it in `label_column`",
      table.name(), table.columns()[label]);
}

std::optional<std::size_t> score_column(const TableReader& table, const Source& source,
                                        const Indices& texts) {
  if (!source.format.label_column.empty()) return table.column(source.format.label_column);
  if (texts.size() > 2) return std::nullopt;
  if (const auto trained = first_column(table, {source.trained.label_column, "score"})) return trained;
  const Indices numbers = number_columns(table);
  for (const std::size_t column : numbers) {
    const std::string name = formats::folded(table.columns()[column]);
    for (const char* part : {"score", "similar", "relevan", "related"}) {
      if (name.find(part) != name.npos) return column;
    }
  }
  if (const auto label = first_column(table, {"label", "is_duplicate"}))
    return is_score(table, *label, source) ? label : std::nullopt;
  return !source.format.header && numbers == Indices{2} && texts == Indices{0, 1} ? std::optional(numbers[0])
                                                                                  : std::nullopt;
}

formats::TableOptions options_for(const Source& source) {
  Cells familiar{"score", "label"};
  for (const Cells& names : usual_names()) familiar.insert(familiar.end(), names.begin(), names.end());
  return labelled_table(source, familiar);
}

// Pairs whose scores were passed over would all be taken to belong together.
void warn_of_unused(const TableReader& table, const Source& source, const Indices& texts, Reading& reading) {
  const auto warn_of = [&](const Indices& columns, std::string_view advice) {
    for (const std::size_t column : columns) {
      if (std::ranges::count(texts, column) == 0)
        reading.warnings.push_back(
            fmt::format("{}: \"{}\" is not used. {}", table.name(), table.columns()[column], advice));
    }
  };
  warn_of(number_columns(table), "If it says how alike the texts are, name it in `label_column`");
  if (source.format.text_columns.empty())
    warn_of(prose_columns(table), "If it holds texts that do not belong, name all three in `text_columns`");
}

TextPair pair_in(const TableReader& table, const Row& row, const Indices& texts,
                 std::optional<std::size_t> scores) {
  TextPair pair{.line = row.line};
  for (const std::size_t column : texts) {
    if (pair.texts.size() < 2 && formats::is_blank(row.cells[column]))
      refuse("the text \"{}\" is blank", table.columns()[column]);
    pair.texts.push_back(formats::is_blank(row.cells[column]) ? "" : row.cells[column]);
  }
  if (!scores) return pair;
  const std::string key = formats::folded(row.cells[*scores]);
  pair.score =
      key == "true" || key == "false" ? std::optional(key == "true" ? 1.0 : 0.0) : table.number(row, *scores);
  if (pair.score && std::abs(*pair.score) < 1e15) return pair;
  refuse("the score \"{:.60}\" is not a plain number", row.cells[*scores]);
}

}  // namespace

std::vector<TextPair> read_pairs(const Source& source, Reading& reading) {
  expect_one_label_column(source.format);
  TableReader table(source.path, options_for(source));
  const Indices texts = text_columns(table, source);
  const std::optional<std::size_t> scores = score_column(table, source, texts);
  if (scores && texts.size() > 2) refuse("a score (`label_column`) is for two texts, not three");

  std::vector<TextPair> pairs;
  read_rows(table, source, texts, std::nullopt, reading,
            [&](const Row& row) { pairs.push_back(pair_in(table, row, texts, scores)); });
  if (!scores && texts.size() == 2) warn_of_unused(table, source, texts, reading);
  if (scores &&
      std::ranges::all_of(pairs, [&](const TextPair& pair) { return pair.score == pairs.front().score; })) {
    refuse(
        "every row of {} has the score {}. For texts that all belong together, leave out the column \"{}\"",
        table.name(), pairs.front().score.value_or(0), table.columns()[*scores]);
  }
  for (const std::size_t column : texts) reading.head.text_columns.push_back(table.columns()[column]);
  const Cells& names = reading.head.text_columns;
  std::string note = fmt::format(R"({}: "{}" belongs with "{}")", table.name(), names[0], names[1]);
  if (texts.size() > 2) note += fmt::format(", and not with \"{}\"", names[2]);
  if (scores)
    note += fmt::format(", as far as \"{}\" is high", reading.head.label_column = table.columns()[*scores]);
  reading.notes.push_back(note);
  Indices used = texts;
  if (scores) used.push_back(*scores);
  if (const auto unused = note_of_unused(table, used)) reading.notes.push_back(*unused);
  return pairs;
}

bool holds_only_pairs(const Source& source) {
  Reading reading;
  read_pairs(source, reading);
  return !passes_over_data(TableReader(source.path, options_for(source)), reading.head);
}

}  // namespace levin::tasks
