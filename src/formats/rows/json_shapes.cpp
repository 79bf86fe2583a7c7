#include "formats/rows/json_shapes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "formats/json_text.hpp"
#include "formats/splits.hpp"

namespace levin::formats {
namespace {

using Members = std::vector<JsonMember>;
using Items = std::vector<std::string_view>;

bool is_string(std::string_view value) { return value.starts_with('"'); }
bool is_object(std::string_view value) { return value.starts_with('{'); }
bool is_list(std::string_view value) { return value.starts_with('['); }
bool is_list_of_rows(std::string_view value) { return is_list(value) && is_nested(trimmed(value.substr(1))); }

std::string_view member_of(std::string_view object, std::string_view name) {
  return value_named(members_in(object), {name});
}

// A row for each question. Its answer is blank where it has none.
void questions_of(std::string_view paragraph, std::string_view title, const ObjectSink& sink) {
  const Members parts = members_in(paragraph);
  for (const std::string_view item : items_in(value_named(parts, {"qas"}))) {
    const Members question = members_in(item);
    const std::string_view answers = value_named(question, {"answers"});
    const bool has_answers = !answers.empty() && value_named(question, {"is_impossible"}) != "true";
    sink(json_object({{"id", value_named(question, {"id"})},
                      {"title", title},
                      {"question", value_named(question, {"question"})},
                      {"context", value_named(parts, {"context"})},
                      {"answers", has_answers ? answers : "null"}}));
  }
}

// Label Studio's task: its data, with the first annotation under "spans" and "labels".
std::string row_of_task(const Members& task, bool needs_labels) {
  Members row = members_in(value_named(task, {"data"}));
  // A label that was imported with the text must not be taken for the one that a person chose.
  for (JsonMember& member : row) {
    const std::string name = folded(member.name);
    if (name == "label" || name == "labels" || name == "spans") member.name.insert(0, "data.");
  }
  const Items annotations = items_in(value_named(task, {"annotations"}));
  const auto first = std::ranges::find_if(annotations, [](std::string_view annotation) {
    return member_of(annotation, "was_cancelled") != "true";
  });
  if (first == annotations.end() && needs_labels) return {};
  Items spans;
  Items labels;
  for (const std::string_view result :
       first == annotations.end() ? Items() : items_in(member_of(*first, "result"))) {
    const std::string_view value = member_of(result, "value");
    const Members parts = members_in(value);
    if (!value_named(parts, {"start"}).empty()) spans.push_back(value);
    std::ranges::copy(items_in(value_named(parts, {"choices"})), std::back_inserter(labels));
    for (const std::string_view path : items_in(value_named(parts, {"taxonomy"}))) {
      if (const Items steps = items_in(path); !steps.empty()) labels.push_back(steps.back());
    }
    if (const std::string_view number = value_named(parts, {"rating", "number"}); !number.empty())
      labels.push_back(number);
  }
  const std::string span_list = fmt::format("[{}]", fmt::join(spans, ","));
  const std::string label_list = fmt::format("[{}]", fmt::join(labels, ","));
  row.push_back({"labels", label_list});
  row.push_back({"spans", span_list});
  return json_object(row);
}

// Rasa marks an entity as [Paris](city), [Paris]{"entity": "city"} or [Paris][{"entity": "city"}].
std::string without_entity_marks(std::string_view rest) {
  constexpr std::size_t kNone = std::string_view::npos;
  std::string text;
  for (std::size_t close = 0; (close = rest.find(']')) != kNone;) {
    const std::size_t open = rest.rfind('[', close);
    const std::string_view mark = rest.substr(close + 1);
    const std::string_view ending = mark.starts_with('(') ? ")" : mark.starts_with('{') ? "}" : "}]";
    const bool is_marked = open != kNone && (ending.size() == 1 || mark.starts_with("[{"));
    const std::size_t end = is_marked ? mark.find(ending) : kNone;
    if (is_marked && end == kNone) break;
    text += is_marked ? std::string(rest.substr(0, close)).erase(open, 1) : rest.substr(0, close + 1);
    rest = mark.substr(is_marked ? end + ending.size() : 0);
  }
  return text.append(rest);
}

// They are a list, or as Rasa has them the lines of one string.
void examples_of_class(std::string_view label, std::string_view examples, const ObjectSink& sink) {
  const auto add = [&](std::string_view text) { sink(json_object({{"text", text}, {"label", label}})); };
  const auto add_marked = [&](std::string_view text) {
    add(quoted_for_json(without_entity_marks(trimmed(text))));
  };
  const Items items = items_in(examples);
  const bool has_texts = std::ranges::any_of(items, is_string);
  for (const std::string_view example : items) {
    const Members parts = members_in(example);
    if (const std::string_view text = value_named(parts, {"text"}); is_string(text)) {
      add_marked(cell_of(text));
    } else if (has_texts && parts.size() == 1 && !is_nested(parts[0].value)) {
      // YAML takes "Error: it broke" for a name with a value.
      add(quoted_for_json(trimmed(parts[0].name + ": " + cell_of(parts[0].value))));
    } else {
      add(example);
    }
  }
  const std::string block = is_string(examples) ? cell_of(examples) : "";
  for (std::string_view rest = block; !rest.empty();) {
    const std::size_t end = std::min(rest.find('\n'), rest.size());
    const std::string_view line = trimmed(rest.substr(0, end));
    if (!line.empty() && !line.starts_with('#')) add_marked(line.substr(line.starts_with('-') ? 1 : 0));
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
}

bool is_index(const JsonMember& member) { return parse_number(member.name).has_value(); }

// Lists of one length may be columns, or the examples of classes that are equally large.
bool are_columns(const Members& lists, const HeaderHints& hints) {
  std::set<std::size_t> lengths;
  bool shows_column = false;
  for (const auto& [name, list] : lists) {
    const Items items = items_in(list);
    lengths.insert(items.size());
    const auto is_among = [key = folded(name)](const Cells& names) {
      return std::ranges::count(names, key, folded) > 0;
    };
    const bool repeats = 2 * std::set(items.begin(), items.end()).size() <= items.size() && !items.empty();
    shows_column = shows_column || is_among({"text", "label"}) || is_among(hints.familiar) ||
                   is_among(hints.wanted) || repeats || !std::ranges::all_of(items, is_string);
  }
  if (lengths.size() > 1 && !value_named(lists, {"text"}).empty()) refuse("its columns differ in length");
  if (lengths.size() > 1) return false;
  if (shows_column || lists.size() == 1) return true;
  // Only classes give a column "label", so whoever asks for it has chosen.
  if (lists.size() == 2 && !lengths.contains(0) && std::ranges::count(hints.wanted, "label", folded) == 0) {
    refuse(
        "its lists \"{:.60}\" and \"{:.60}\" have one length, so they may be two columns or the examples of "
        "two classes. "
        "For columns, name that of the texts in `text_columns`. For classes, give `label_column = label`, or "
        "save the rows as a list of objects",
        lists[0].name, lists[1].name);
  }
  return false;
}

// Each column is a list, or as pandas writes it an object with the rows' index for names.
void rows_of_columns(const Members& columns, const ObjectSink& sink) {
  std::vector<Members> rows;
  std::map<std::string, std::size_t> row_by_index;
  for (const JsonMember& column : columns) {
    const auto add = [&](std::size_t row, std::string_view value) {
      if (row == rows.size()) rows.emplace_back();
      rows[row].push_back({column.name, value});
    };
    std::size_t row = 0;
    for (const std::string_view value : items_in(column.value)) add(row++, value);
    for (const auto& [index, value] : members_in(column.value))
      add(row_by_index.emplace(index, rows.size()).first->second, value);
  }
  for (const Members& row : rows) sink(json_object(row));
}

// pandas's "split": the names once, and each row as a list.
void rows_below_names(const Items& names, const Items& rows, const ObjectSink& sink) {
  for (const std::string_view row : rows) {
    const Items values = items_in(row);
    if (values.size() != names.size())
      refuse("a row has {} values, and there are {} columns", values.size(), names.size());
    Members members;
    for (std::size_t i = 0; i < names.size(); ++i) members.push_back({cell_of(names[i]), values[i]});
    sink(json_object(members));
  }
}

// The list that an object wraps under a usual name, beside such members as a version.
std::string_view usual_list(const Members& members) {
  const std::string_view rasa = member_of(value_named(members, {"rasa_nlu_data"}), "common_examples");
  if (!rasa.empty()) return rasa;
  for (const char* name : {"data", "nlu", "intents", "rows", "records", "examples", "items", "results"}) {
    if (const std::string_view list = value_named(members, {name}); is_list_of_rows(list)) return list;
  }
  const std::string_view pairs = value_named(members, {"annotations"});
  return is_list(pairs) && trimmed(pairs.substr(1)).starts_with('[') && value_named(members, {"text"}).empty()
             ? pairs
             : "";
}

// Label Studio's task, which has no annotations until someone opens it.
bool is_task(const Members& members) {
  const auto is_known = [](const JsonMember& member) {
    return member.name == "id" || member.name == "data" || member.name == "predictions" ||
           member.name == "meta";
  };
  return is_object(value_named(members, {"data"})) &&
         (!value_named(members, {"annotations"}).empty() || std::ranges::all_of(members, is_known));
}

// Whether a member is a sentence, so that the object is a row. A description says what a list holds.
bool has_own_text(const Members& members, std::string_view except = {}) {
  return std::ranges::any_of(members, [&](const JsonMember& member) {
    const bool is_sentence = is_string(member.value) && std::ranges::count(member.value, ' ') > 1;
    return member.name == "text" ||
           (is_sentence && member.name != "description" && member.value.data() != except.data() &&
            !member.value.starts_with("\"-"));
  });
}

// pandas's "index": each row below its key, which is its id unless it is only a number.
void rows_by_key(const Members& rows, const ObjectSink& sink) {
  for (const JsonMember& row : rows) {
    Members cells = members_in(row.value);
    const std::string id = quoted_for_json(row.name);
    if (!is_index(row) && value_named(cells, {"id"}).empty()) cells.insert(cells.begin(), {"id", id});
    sink(json_object(cells));
  }
}

}  // namespace

std::optional<std::string> row_of_pair(std::string_view item) {
  const Items pair = items_in(item);
  const std::string_view entities = pair.size() == 2 ? member_of(pair[1], "entities") : "";
  if (entities.empty()) return std::nullopt;
  return json_object({{"text", pair[0]}, {"entities", entities}});
}

void rows_of_item(std::string_view item, const TableOptions& options, const ObjectSink& sink) {
  if (item == "null") return sink("");
  if (is_string(item)) return sink(json_object({{"text", item}}));
  if (std::optional<std::string> row = row_of_pair(item)) return sink(*std::move(row));

  const Members members = members_in(item);
  const auto has = [&](std::initializer_list<std::string_view> names) {
    return !value_named(members, names).empty();
  };
  if (has({"qas"})) return questions_of(item, value_named(members, {"title"}), sink);
  if (const Items paragraphs = items_in(value_named(members, {"paragraphs"}));
      !paragraphs.empty() && is_object(paragraphs.front())) {
    for (const std::string_view paragraph : paragraphs)
      questions_of(paragraph, value_named(members, {"title"}), sink);
    return;
  }
  if (is_task(members)) return sink(row_of_task(members, options.needs_labels));

  const std::string_view examples = value_named(members, {"examples", "patterns", "utterances"});
  if (!examples.empty() && has({"synonym", "regex", "lookup"})) return;  // Rasa's lists of words.
  const std::string_view label =
      value_named(members, {"intent", "label", "tag", "class", "category", "name"});
  const bool has_examples = is_list(examples) || (examples.starts_with("\"-") && has({"intent"}));
  if (has_examples && is_string(label) && !has_own_text(members, label))
    return examples_of_class(label, examples, sink);
  sink(std::string(item));
}

bool holds_table(std::string_view object, const TableOptions& options, bool may_be_line) {
  const Members members = members_in(object);
  if (!usual_list(members).empty()) return true;
  if (members.empty() || (is_task(members) && members.size() > 1)) return false;
  if (!std::ranges::all_of(members, is_nested, &JsonMember::value)) {
    const bool is_item =
        has_own_text(members) || !value_named(members, {"context", "paragraphs", "examples"}).empty();
    return !may_be_line && !is_item && std::ranges::any_of(members, is_list_of_rows, &JsonMember::value);
  }
  // Such as the words of a sentence, beside their tags.
  const auto is_flat_list = [](const JsonMember& member) {
    return is_list(member.value) && !is_list_of_rows(member.value);
  };
  return !may_be_line || !options.holds_lists || !std::ranges::all_of(members, is_flat_list);
}

void rows_of_table(std::string_view table, const TableOptions& options, const ObjectSink& sink) {
  for (const std::string_view item : items_in(table)) rows_of_item(item, options, sink);
  Members members = members_in(table);
  if (const std::string_view list = usual_list(members); !list.empty()) {
    const Items names = items_in(value_named(members, {"columns"}));
    const bool has_lists = !names.empty() && is_list(items_in(list).front());
    return has_lists ? rows_below_names(names, items_in(list), sink) : rows_of_table(list, options, sink);
  }
  // Such as a version.
  std::erase_if(members, [](const JsonMember& member) { return !is_nested(member.value); });
  if (members.empty()) return;
  const auto count = [&](bool (*test)(std::string_view)) {
    return static_cast<std::size_t>(std::ranges::count_if(members, test, &JsonMember::value));
  };

  Cells names;
  for (const JsonMember& member : members) names.push_back(member.name);
  const Cells splits = splits_of(names);
  // Among lists of texts, "training" may be a class.
  const auto unnamed = static_cast<std::size_t>(std::ranges::count(splits, ""));
  if (unnamed == 0 || (unnamed < names.size() && count(is_list_of_rows) == names.size()))
    return rows_of_table(
        members[choose_split(splits, options.split, "save one of them as a file of its own")].value, options,
        sink);

  const auto has_rows = [](std::string_view list) {
    return is_list_of_rows(list) && members_in(items_in(list).front()).size() != 1;
  };
  if (count(is_list_of_rows) == 1 && count(is_list) == 1)
    return rows_of_table(std::ranges::find_if(members, is_list, &JsonMember::value)->value, options, sink);
  if (count(is_list) == members.size()) {
    if (count(is_list_of_rows) < members.size() && are_columns(members, options.hints))
      return rows_of_columns(members, sink);
    if (count(has_rows) > 0)
      refuse("it has several lists of rows, such as \"{:.60}\" and \"{:.60}\"; save the rows as one list",
             names[0], names[1]);
    for (const auto& [name, examples] : members) examples_of_class(quoted_for_json(name), examples, sink);
    return;
  }
  if (count(is_object) < members.size())
    refuse("it is one object, with no list of rows that Levin knows of; save the rows as a list");
  if (members.size() == 1 && holds_table(members.front().value, options, false))
    return rows_of_table(members.front().value, options, sink);
  // An index is longer than a list of columns.
  const Members inner = members_in(members.front().value);
  const bool is_by_column = std::ranges::all_of(inner, is_index) ||
                            (!std::ranges::all_of(members, is_index) && inner.size() > members.size());
  is_by_column ? rows_of_columns(members, sink) : rows_by_key(members, sink);
}

}  // namespace levin::formats
