#include "tasks/tagging/tagged_file.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/spans/code_points.hpp"
#include "tasks/tables/json_cells.hpp"
#include "tasks/tables/label_lists.hpp"
#include "tasks/tables/labels.hpp"
#include "tasks/tagging/conll.hpp"
#include "tasks/tagging/tags.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::Json;
using formats::Row;
using formats::TableReader;

// These throw `InputError` with what is wrong with a row.

Cells items_in(const std::string& cell) {
  Cells items;
  if (const auto list = nested_value(cell)) {
    for (const Json& item : items_of(*list)) {
      if (item.is_structured()) refuse("{:.60} is not a list of words or tags", cell);
      items.push_back(item.is_string() ? item.get<std::string>() : (item.is_null() ? "" : item.dump()));
    }
    return items;
  }
  if (auto printed = list_items(cell)) return *std::move(printed);
  items = formats::split_plainly(cell, ' ');
  std::erase(items, "");
  return items;
}

Entity entity_of(const Json& given, const CodePoints& text) {
  const bool is_triple = given.is_array() && given.size() == 3;
  const auto start = as_offset(is_triple ? given[0] : member(given, {"start", "start_offset", "begin"}));
  const auto end = as_offset(is_triple ? given[1] : member(given, {"end", "end_offset"}));
  const Json& labels =
      is_triple ? given[2] : member(given, {"label", "labels", "type", "entity_group", "entity", "tag"});
  const Json& label = labels.is_array() && labels.size() == 1 ? labels[0] : labels;
  if (!start || !end || !label.is_string() || formats::is_blank(label.get<std::string>()))
    refuse("{:.80} is not a span, such as [0, 5, \"PER\"]", formats::to_text(given));

  std::optional span = Span{*start, *end};
  if (const Json& quote = member(given, {"text"});
      quote.is_string() && text[*span] != quote.get<std::string>()) {
    span = text.find_near(quote.get<std::string>(), *start);
    if (!span) refuse("the span \"{:.60}\" is not in the text", quote.get<std::string>());
  }
  if (span->end > text.size())
    refuse("the span from {} to {} ends after the text, which has {} code points", *start, *end, text.size());
  span = text.trimmed(*span);
  if (span->empty()) refuse("the span from {} to {} holds no word", *start, *end);
  return {std::string(formats::trimmed(label.get<std::string>())), std::string(text[*span]), span->start,
          span->end};
}

Entities entities_in(const std::string& cell, const std::string& text) {
  const std::optional<Json> spans = formats::is_blank(cell) ? Json::array() : nested_value(cell);
  if (!spans || !spans->is_array()) refuse("{:.60} is not a list of spans", cell);
  const CodePoints points(text);
  Entities entities;
  for (const Json& span : *spans) entities.push_back(entity_of(span, points));
  const auto key = [](const Entity& entity) { return std::tie(entity.start, entity.end, entity.label); };
  std::ranges::sort(entities, {}, key);
  entities.erase(std::ranges::unique(entities, {}, key).begin(), entities.end());
  for (std::size_t i = 1; i < entities.size(); ++i) {
    if (entities[i].start < entities[i - 1].end) {
      refuse("the spans \"{:.60}\" and \"{:.60}\" overlap, and a word has only one tag", entities[i - 1].text,
             entities[i].text);
    }
  }
  return entities;
}

bool holds_tags(const TableReader& table, std::size_t column) {
  return std::ranges::any_of(table.sample(), [&](const Cells& row) {
    const std::optional<Json> list = nested_value(row[column]);
    if (!list)
      return !formats::is_blank(row[column]) && row[column].find_first_of("({") == std::string::npos &&
             !row[column].starts_with("[[");
    return list->is_array() && !list->empty() && !list->front().is_structured();
  });
}

// A number is that of a column in CoNLL.
std::string name_of(const std::string& trained) { return formats::parse_number(trained) ? "" : trained; }

void read_table(const RecordFile& file, const Source& source, TaggedRows& rows, Reading& reading) {
  const Cells label_names{name_of(source.trained.label_column),
                          "spans",
                          "entities",
                          "ner_tags",
                          "tags",
                          "labels",
                          "label",
                          "ner",
                          "annotations"};
  TableReader table =
      file.open(labelled_table(source, {"text", "tokens", "words", "spans", "entities", "tags", "labels"}));
  const std::size_t labels =
      choose_column(table, source.format.label_column, label_names, "tags or spans", "`label_column`");
  const bool has_tags = holds_tags(table, labels);
  Cells text_names = has_tags ? Cells{"tokens", "words"} : source.trained.text_columns;
  std::ranges::transform(text_names, text_names.begin(), name_of);
  text_names.insert(text_names.end(), {"text", "sentence", "content", "data"});
  const Cells& given = source.format.text_columns;
  const std::size_t texts = choose_column(table, given.empty() ? "" : given.front(), text_names,
                                          has_tags ? "words" : "text", "`text_columns`");

  const auto plain_texts = has_tags ? std::vector<std::size_t>() : std::vector{texts};
  std::size_t most_words = 0;
  const std::optional<std::size_t> verdicts = table.find_column("answer");
  read_rows(table, source, plain_texts, verdicts, reading, [&](const Row& row) {
    const std::string& text = row.cells[texts];
    Cells words = has_tags ? items_in(text) : Cells{text};
    if (std::ranges::all_of(words, formats::is_blank)) refuse("the text is blank");
    const Cells tags = has_tags ? items_in(row.cells[labels]) : Cells(1);
    if (words.size() != tags.size()) refuse("it has {} words, but {} tags", words.size(), tags.size());
    most_words = std::max(most_words, words.size());
    if (has_tags) {
      rows.add_words(std::move(words), tags, {row.line});
    } else {
      rows.add({text, entities_in(row.cells[labels], text), row.line});
    }
  });
  if (has_tags && most_words == 1) {
    refuse(
        "{} has one word in each row. Put a sentence in a row; or save it as CoNLL, with tabs and an empty "
        "line after each sentence",
        table.name());
  }
  reading.notes.push_back(fmt::format("{}: {} from \"{}\", {} from \"{}\"", table.name(),
                                      has_tags ? "words" : "texts", table.columns()[texts],
                                      has_tags ? "tags" : "spans", table.columns()[labels]));
  const std::vector used{texts, labels, verdicts.value_or(labels)};
  if (const auto note = source.trained.labels.empty() ? note_of_unused(table, used) : std::nullopt)
    reading.notes.push_back(*note);
  if (!has_tags) reading.head.text_columns = {table.columns()[texts]};
  reading.head.label_column = table.columns()[labels];
}

// Gives each kind one spelling: the model's, or else the commonest.
void name_kinds(std::vector<TaggedRow>& rows, const Source& source, const std::string& file,
                Reading& reading) {
  std::map<std::string, std::int64_t> counts;
  for (const TaggedRow& row : rows) {
    for (const Entity& entity : row.entities) ++counts[entity.label];
  }
  const bool is_new = source.trained.labels.empty();
  if (is_new && counts.empty())
    refuse("{} has no entities; check the column of the tags (`label_column`)", file);
  const Labels labels = is_new ? Labels::found_in(counts, reading.warnings) : Labels(source.trained.labels);
  for (TaggedRow& row : rows) {
    for (Entity& entity : row.entities) {
      if (const auto id = labels.find(entity.label)) entity.label = labels.names()[*id];
    }
  }
  Cells unknown;
  for (const auto& [name, count] : counts) {
    if (!labels.find(name)) unknown.push_back(name);
  }
  if (!unknown.empty()) {
    reading.warnings.push_back(
        fmt::format("{}: the model has no tag for {}, so those entities count as missed; it has {}", file,
                    quoted_list(unknown), quoted_list(labels.names())));
  }
  if (is_new) reading.notes.push_back(fmt::format("Kinds of entity: {}", quoted_list(labels.names())));
  reading.head.labels = labels.names();
}

void warn_of_cut_words(const std::vector<TaggedRow>& rows, const std::string& file, Reading& reading) {
  std::int64_t count = 0;
  std::int64_t first_line = 0;
  for (const TaggedRow& row : rows) {
    const CodePoints text(row.text);
    for (const Entity& entity : row.entities) {
      if ((!text.parts_words(entity.start) || !text.parts_words(entity.end)) && count++ == 0)
        first_line = row.line;
    }
  }
  if (count == 0) return;
  reading.warnings.push_back(
      fmt::format("{}:{}: a span starts or ends inside a word, as {} do in all, and a model tags whole "
                  "words. Check that offsets "
                  "count code points from 0, and that the end is exclusive",
                  file, first_line, count));
}

std::optional<std::vector<TaggedRow>> read_word_lists(const Source& source) {
  TableReader table(source.path, labelled_table(source, {"tokens", "words"}));
  const Cells& given = source.format.text_columns;
  const auto words =
      given.empty() ? first_column(table, {"text", "tokens", "words"}) : table.find_column(given.front());
  if (!words || table.sample().empty() || !list_items(table.sample().front()[*words])) return std::nullopt;
  std::vector<TaggedRow> rows;
  while (const auto row = table.next()) {
    const Cells items = items_in(row->cells[*words]);
    rows.push_back({.text = JoinedWords(items).text, .words = items});
  }
  return rows;
}

}  // namespace

// Any two columns of words could be read as CoNLL, but would leave no word outside an entity.
bool is_tagged(const Source& sample) {
  Reading reading;
  return std::ranges::any_of(read_tagged(sample, reading),
                             [](const TaggedRow& row) { return row.entities.size() != row.words.size(); });
}

// What fails here is read as a table of texts, which says what is wrong with it.
std::optional<std::vector<TaggedRow>> read_sentences(const Source& source) {
  if (std::error_code absent; !std::filesystem::is_regular_file(source.path, absent)) return std::nullopt;
  Source sample = source;
  sample.is_sample = true;
  sample.trained.labels = {"any"};  // It need not have an entity.
  try {
    if (!is_conll(source.path, source)) return read_word_lists(source);
    if (!is_tagged(sample)) return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
  sample.is_sample = false;
  Reading reading;
  return read_tagged(sample, reading);
}

std::vector<TaggedRow> read_tagged(const Source& source, Reading& reading) {
  expect_one_label_column(source.format);
  if (source.format.text_columns.size() > 1)
    refuse("tagging takes one text, so `text_columns` must name one column");
  const RecordFile file(source.path, source.format.encoding);
  reading.warnings = file.warnings();
  TaggedRows found(file.name());
  (is_conll(file.path(), source) ? read_conll : read_table)(file, source, found, reading);
  std::vector<TaggedRow> rows = std::move(found).finish();
  name_kinds(rows, source, file.name(), reading);
  warn_of_cut_words(rows, file.name(), reading);
  return rows;
}

}  // namespace levin::tasks
