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
#include "tasks/tagging/span_table.hpp"
#include "tasks/tagging/tags.hpp"
#include "tasks/tagging/word_table.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::Json;
using formats::Row;
using formats::TableReader;

// Throws `InputError` if the cell has lists in its list.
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

void read_word_lists(TableReader& table, const Source& source, std::size_t texts, std::size_t labels,
                     TaggedRows& rows, Reading& reading) {
  std::size_t most_words = 0;
  read_rows(table, source, {}, table.find_column("answer"), reading, [&](const Row& row) {
    Cells words = items_in(row.cells[texts]);
    if (std::ranges::all_of(words, formats::is_blank)) refuse("the text is blank");
    const Cells tags = items_in(row.cells[labels]);
    if (words.size() != tags.size()) refuse("it has {} words, but {} tags", words.size(), tags.size());
    most_words = std::max(most_words, words.size());
    rows.add_words(std::move(words), tags, {row.line});
  });
  if (most_words == 1) {
    refuse(
        "{} has one word in each row. Name the column of the words \"word\", and number the sentences in a "
        "column \"sentence\"",
        table.name());
  }
}

std::size_t text_column(const TableReader& table, const Source& source, bool has_tags) {
  Cells names = has_tags ? Cells{"tokens", "words"} : source.trained.text_columns;
  std::ranges::transform(names, names.begin(), name_of);
  names.insert(names.end(), {"text", "sentence", "content", "data"});
  const Cells& given = source.format.text_columns;
  return choose_column(table, given.empty() ? "" : given.front(), names, has_tags ? "words" : "text",
                       "`text_columns`");
}

void read_table(const formats::StoredFile& file, const Source& source, TaggedRows& rows, Reading& reading) {
  const Cells label_names{name_of(source.trained.label_column),
                          "spans",
                          "entities",
                          "ner_tags",
                          "tags",
                          "labels",
                          "label",
                          "ner",
                          "annotations",
                          "tag",
                          "ner_tag",
                          "entity",
                          "bio",
                          "iob",
                          "upos",
                          "pos_tags",
                          "pos"};
  auto options = labelled_table(source, {"text", "tokens", "words", "spans", "entities", "tags", "labels",
                                         "word", "token", "tag", "label"});
  options.name = file.name();
  TableReader table(file.path(), options);
  rows.name_file(table.name());
  const std::size_t labels =
      choose_column(table, source.format.label_column, label_names, "tags or spans", "`label_column`");
  rows.name_tags(table.columns()[labels]);
  const bool has_tags = holds_tags(table, labels);
  const std::optional<std::size_t> words = has_tags ? word_column(table, source, labels) : std::nullopt;
  const std::size_t texts = words ? *words : text_column(table, source, has_tags);
  reading.notes.push_back(fmt::format("{}: {} from \"{}\", {} from \"{}\"", table.name(),
                                      has_tags ? "words" : "texts", table.columns()[texts],
                                      has_tags ? "tags" : "spans", table.columns()[labels]));
  // A table of words has columns that number them.
  const std::vector used{texts, labels, table.find_column("answer").value_or(labels)};
  if (const auto note = source.trained.labels.empty() && !words ? note_of_unused(table, used) : std::nullopt)
    reading.notes.push_back(*note);
  if (words) {
    read_word_table(table, source, texts, labels, rows, reading);
  } else if (has_tags) {
    read_word_lists(table, source, texts, labels, rows, reading);
  } else {
    read_span_table(table, source, texts, labels, rows, reading);
    reading.head.text_columns = {table.columns()[texts]};
  }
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

// A table of single words is one of sentences only if it numbers those.
std::optional<std::vector<TaggedRow>> read_untagged(const Source& source) {
  auto options = labelled_table(source, {"tokens", "words", "word", "token"});
  options.most_rows_to_sample = 0;  // Most tables have texts, which their first rows show.
  TableReader table(source.path, options);
  const std::optional<std::size_t> single = word_column(table, source, std::nullopt);
  if (single && std::ranges::any_of(table.columns(), names_sentences)) {
    TaggedRows rows(table.name());
    Reading reading;
    read_word_table(table, source, *single, std::nullopt, rows, reading);
    return rows.finish(source, reading);
  }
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

struct TaggedFile {
  std::string name;
  std::vector<TaggedRow> rows;
  bool is_plainly_tagged = false;
};

// Its kinds of entity are as the file spells them, and it need have none.
TaggedFile read_file(const Source& source, Reading& reading) {
  expect_one_label_column(source.format);
  if (source.format.text_columns.size() > 1)
    refuse("tagging takes one text, so `text_columns` must name one column");
  const formats::StoredFile file(source.path);
  TaggedRows found(file.name());
  if (!read_conll_folder(source, found, reading))
    (is_conll(file.path(), source) ? read_conll : read_table)(file, source, found, reading);
  std::vector<TaggedRow> rows = found.finish(source, reading);
  // Any two columns of words could be read as CoNLL, but would be one sentence, or leave no word outside.
  const bool has_outside =
      std::ranges::any_of(rows, [](const TaggedRow& row) { return row.entities.size() != row.words.size(); });
  const bool is_plain =
      found.has_parts_of_speech() || (has_outside && (rows.size() > 1 || !found.has_guessed()));
  return {found.file(), std::move(rows), is_plain};
}

TaggedFile read_with_kinds(const Source& source, Reading& reading) {
  TaggedFile file = read_file(source, reading);
  name_kinds(file.rows, source, file.name, reading);
  warn_of_cut_words(file.rows, file.name, reading);
  return file;
}

}  // namespace

bool is_tagged(const Source& sample) {
  Reading reading;
  return read_with_kinds(sample, reading).is_plainly_tagged;
}

// What fails here is read as a table of texts, which says what is wrong with it.
std::optional<std::vector<TaggedRow>> read_sentences(const Source& source) {
  if (formats::is_pipe(source.path)) return std::nullopt;
  Source sample = source;
  sample.is_sample = true;
  Reading reading;
  try {
    if (!is_conll(source.path, source)) return read_untagged(source);
    if (!read_file(sample, reading).is_plainly_tagged) return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
  reading = {};
  return read_file(source, reading).rows;
}

TextRows rows_to_tag(const std::filesystem::path& table, const TableFormat& format,
                     const models::HeadInfo& head, RowUse use) {
  // Columns that went by number were those of CoNLL.
  models::HeadInfo trained{.text_columns = head.text_columns};
  std::erase_if(trained.text_columns,
                [](const std::string& name) { return formats::parse_number(name).has_value(); });
  if (trained.text_columns.empty()) trained.text_columns = {"text"};
  return rows_to_answer(table, format, trained, use);
}

std::vector<TaggedRow> read_tagged(const Source& source, Reading& reading) {
  return read_with_kinds(source, reading).rows;
}

}  // namespace levin::tasks
