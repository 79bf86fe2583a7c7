#include "tasks/embedding/pair_table.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/columns.hpp"
#include "tasks/tables/json_cells.hpp"
#include "tasks/tables/label_lists.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tables/numbered_columns.hpp"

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
      Cells{"positive",      "pos",        "passage",   "document",  "context",
            "answer",        "sentence2",  "question2", "text2",     "text_b",
            "hypothesis",    "body",       "text",      "positives", "positive_passages",
            "positive_ctxs", "positive_1", "positive1", "pos_1",     "pos1"},
      Cells{"negative", "neg", "hard_negative", "negative_1"}};
}

bool names_positives(const std::string& column) {
  const std::string stem = stem_of(column);
  return stem == "positive" || stem == "pos";
}

// Such as "negative_2" and "positive_2", and the further columns that the model was trained on.
void add_further_columns(const TableReader& table, const Cells& trained, Indices& columns) {
  Indices further = numbered_columns(
      table, {"negative", "negatives", "neg", "negs", "hardnegative", "hardnegatives", "hardneg",
              "negativepassages", "negativectxs", "hardnegativectxs", "positive", "pos"});
  for (std::size_t i = 2; i < trained.size(); ++i) {
    if (const auto column = first_column(table, {trained[i]})) further.push_back(*column);
  }
  const bool numbers_positives = names_positives(table.columns()[columns[1]]);
  std::set<std::size_t> taken(columns.begin(), columns.end());
  for (const std::size_t column : further) {
    if (holds_numbers(table, column) || (!numbers_positives && names_positives(table.columns()[column])))
      continue;
    if (taken.insert(column).second) columns.push_back(column);
  }
}

// Those that are named; else those of training; else usual ones; else the only two with sentences.
Indices text_columns(const TableReader& table, const Source& source) {
  Indices columns;
  for (const std::string& name : source.format.text_columns) columns.push_back(table.column(name));
  if (columns.size() == 1)
    refuse("`text_columns` must name two columns for this task, and then any negatives");
  if (!columns.empty()) return columns;
  const Cells& trained = source.trained.text_columns;
  for (Cells names : usual_names()) {
    if (columns.size() < trained.size()) names.insert(names.begin(), trained[columns.size()]);
    const std::optional<std::size_t> column = first_column(table, names);
    if (!column || std::ranges::count(columns, *column) > 0) break;
    columns.push_back(*column);
  }
  if (columns.size() > 1) {
    if (source.guess == Guessing::first_rows) return columns;
    add_further_columns(table, trained, columns);
    expect_texts_by_number(table, columns, source.trained);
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
    warn_of(prose_columns(table),
            "If it holds texts that do not belong, name it after the other two in `text_columns`");
}

// A passage of DPR or Tevatron is an object, whose title is read with its text.
std::optional<Cells> texts_in_list(const std::string& cell) {
  if (!formats::trimmed(cell).starts_with('[')) return std::nullopt;
  const std::optional<formats::Json> list = nested_value(cell);
  if (!list) return cell.find_first_of("'\"") == cell.npos ? std::nullopt : list_items(cell);
  Cells texts;
  for (const formats::Json& item : items_of(*list)) {
    if (item.is_null()) continue;
    const formats::Json& text = item.is_object() ? member(item, {"text"}) : item;
    if (!text.is_string()) return std::nullopt;
    const formats::Json& title = member(item, {"title"});
    const bool has_title = title.is_string() && !formats::is_blank(title.get<std::string>());
    texts.push_back((has_title ? title.get<std::string>() + ' ' : "") + text.get<std::string>());
  }
  return texts;
}

// A column after the first.
struct Partner {
  std::size_t column = 0;
  bool is_positive = false;
  bool may_hold_lists = false;
  bool holds_lists = false;  // Mostly. Elsewhere, a text that only reads like a list stays a text.

  /// Throws `InputError` with what is wrong with the cell.
  Cells texts_in(const TableReader& table, const Row& row) const {
    const std::string& cell = row.cells[column];
    const std::string json = may_hold_lists ? row.as_json(column) : "";
    const bool is_bracketed = cell.starts_with('[') && cell.ends_with(']');
    if (json.find_first_of("[{") != 0 && !(holds_lists && is_bracketed))
      return {formats::is_blank(cell) ? "" : cell};
    std::optional<Cells> texts = texts_in_list(cell);
    if (!texts)
      refuse("\"{}\" holds {:.60}, which is no text or list of texts", table.columns()[column], cell);
    std::erase_if(*texts, formats::is_blank);
    return *std::move(texts);
  }
};

std::vector<Partner> partners_of(const TableReader& table, const Source& source, const Indices& texts,
                                 bool has_scores) {
  const bool may_hold_lists = !has_scores && source.guess == Guessing::whole_file;
  const bool goes_by_names = source.format.text_columns.empty() && source.guess == Guessing::whole_file;
  std::vector<Partner> partners;
  for (const std::size_t column : std::span(texts).subspan(1)) {
    std::int64_t balance = 0;
    for (const Cells& row : table.sample()) {
      if (!formats::is_blank(row[column])) balance += texts_in_list(row[column]) ? 1 : -1;
    }
    const bool is_positive = partners.empty() || (goes_by_names && names_positives(table.columns()[column]));
    partners.push_back({column, is_positive, may_hold_lists, may_hold_lists && balance > 0});
  }
  return partners;
}

TextPair pair_in(const TableReader& table, const Row& row, std::size_t query,
                 const std::vector<Partner>& partners, std::optional<std::size_t> scores) {
  const auto expect_text = [&](const std::string& text, std::size_t column) {
    if (formats::is_blank(text)) refuse("the text \"{}\" is blank", table.columns()[column]);
  };
  expect_text(row.cells[query], query);
  TextPair pair{.texts = {row.cells[query], ""}, .line = row.line};
  for (const Partner& partner : partners) {
    for (std::string& text : partner.texts_in(table, row)) {
      if (!partner.is_positive) {
        pair.texts.push_back(std::move(text));
      } else if (pair.texts[1].empty()) {
        pair.texts[1] = std::move(text);
      } else if (!text.empty()) {
        pair.more_positives.push_back(std::move(text));
      }
    }
  }
  expect_text(pair.texts[1], partners.front().column);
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
  if (scores && texts.size() > 2) refuse("a score (`label_column`) is for two texts, with no negatives");

  std::vector<TextPair> pairs;
  const std::vector<Partner> partners = partners_of(table, source, texts, scores.has_value());
  read_rows(table, source, partners.front().may_hold_lists ? Indices{texts[0]} : texts, std::nullopt, reading,
            [&](const Row& row) { pairs.push_back(pair_in(table, row, texts[0], partners, scores)); });
  if (!scores && texts.size() == 2) warn_of_unused(table, source, texts, reading);
  if (scores &&
      std::ranges::all_of(pairs, [&](const TextPair& pair) { return pair.score == pairs.front().score; })) {
    refuse(
        "every row of {} has the score {}. For texts that all belong together, leave out the column \"{}\"",
        table.name(), pairs.front().score.value_or(0), table.columns()[*scores]);
  }
  for (const std::size_t column : texts) reading.head.text_columns.push_back(table.columns()[column]);
  Cells positives;
  Cells negatives;
  for (const Partner& partner : partners)
    (partner.is_positive ? positives : negatives).push_back(table.columns()[partner.column]);
  std::string note = fmt::format(R"({}: "{}" belongs with {})", table.name(), table.columns()[texts[0]],
                                 quoted_list(positives));
  if (!negatives.empty()) note += ", and not with " + quoted_list(negatives);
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
