#include "tasks/tables/columns.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/fields.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::TableReader;
using Indices = std::vector<std::size_t>;
using Names = std::span<const std::string_view>;

// Each two of these are a pair.
constexpr auto kPairNames = std::to_array<std::string_view>(
    {"sentence1", "sentence2", "question1", "question2", "premise", "hypothesis", "text1", "text2", "text_a",
     "text_b", "text", "text_pair", "question", "sentence"});
constexpr auto kTextNames = std::to_array<std::string_view>(
    {"text", "sentence", "review", "comment", "message", "tweet", "content", "body", "title", "description",
     "utterance", "document", "question", "query"});
constexpr auto kLabelNames = std::to_array<std::string_view>(
    {"label", "labels", "gold_label", "class", "category", "target", "sentiment", "intent", "topic", "score",
     "rating", "stars", "is_duplicate"});

bool has_name(const std::string& column, Names names) {
  const std::string key = formats::folded(column);
  return std::ranges::any_of(names, [&](std::string_view name) { return formats::folded(name) == key; });
}

class Chooser {
 public:
  explicit Chooser(const TableReader& table) : table_(table) {
    for (std::size_t i = 0; i < table.columns().size(); ++i) {
      if (!table.columns()[i].empty()) open_.push_back(i);
    }
  }

  const TableReader& table() const { return table_; }

  std::size_t take(std::size_t column) {
    if (std::erase(open_, column) == 0 && !table_.columns()[column].empty()) {
      refuse("{}: the column \"{}\" is given twice", table_.name(), table_.columns()[column]);
    }
    return column;
  }

  /// The open columns with these names, in that order; or none, unless all are there.
  template <class Range>
  Indices all_named(const Range& names) const {
    Indices found;
    for (const std::string_view name : names) {
      const Indices matches = named({&name, 1});
      if (matches.size() != 1) return {};
      found.push_back(matches.front());
    }
    return found;
  }

  Indices label_by_name() const {
    const Indices plain = named(Names(kLabelNames).first(1));
    return plain.empty() ? named(kLabelNames) : plain;
  }

  /// `count` is 0 if one text and a pair would both do.
  Indices text_by_name(std::size_t count) const {
    for (std::size_t i = 0; i < kPairNames.size() && count != 1; i += 2) {
      if (Indices pair = all_named(Names(kPairNames).subspan(i, 2)); !pair.empty()) return pair;
    }
    if (count == 2) return {};
    if (Indices plain = named(Names(kTextNames).first(1)); !plain.empty()) return only(plain);
    const Indices known = named(kTextNames);
    const auto rivals = [&](std::size_t column) {
      return holds_sentences(table_, column) && column != known.front();
    };
    return known.size() == 1 && std::ranges::none_of(open_, rivals) ? known : Indices();
  }

  Indices prose() const {
    return where([&](std::size_t column) {
      return holds_sentences(table_, column) && !is_id(table_, column) && !holds_codes(table_, column);
    });
  }

  Indices numbers() const {
    return where([&](std::size_t column) { return !is_id(table_, column) && holds_numbers(table_, column); });
  }

  /// The columns that are worth reading as fields of a text.
  Indices fields() const {
    return where([&](std::size_t column) { return holds_prose(table_, column, has_text_name(column)); });
  }

  Indices text_by_contents() const {
    if (open_.size() == 1 && may_be_words(open_.front())) return open_;
    return only(prose());
  }

  /// None of the `fields` is the label, unless it could be a class's name and there is nothing else.
  Indices label_by_contents(const Indices& fields) const {
    const Indices others = where([&](std::size_t column) {
      const bool is_text =
          std::ranges::count(fields, column) > 0 &&
          (varies(table_, column) || (has_text_name(column) && holds_prose(table_, column, false)));
      return !is_text;
    });
    const Indices& candidates = others.empty() && open_.size() == 1 ? open_ : others;
    if (candidates.size() == 1 && !is_id(table_, candidates.front())) return candidates;
    return where([&](std::size_t column) {
      return std::ranges::count(candidates, column) > 0 && repeats(table_, column);
    });
  }

  bool has_id() const {
    return std::ranges::any_of(open_, [&](std::size_t column) { return is_id(table_, column); });
  }

 private:
  Indices named(Names names) const {
    return where([&](std::size_t column) { return has_name(table_.columns()[column], names); });
  }

  static Indices only(const Indices& columns) { return columns.size() == 1 ? columns : Indices(); }

  template <class Test>
  Indices where(const Test& test) const {
    Indices found;
    std::ranges::copy_if(open_, std::back_inserter(found), test);
    return found;
  }

  bool has_text_name(std::size_t column) const {
    const std::string& name = table_.columns()[column];
    return has_name(name, kTextNames) || is_name_of_a_field(name);
  }

  bool may_be_words(std::size_t column) const {
    return !is_id(table_, column) && !holds_codes(table_, column) &&
           (holds_sentences(table_, column) || !repeats(table_, column));
  }

  const TableReader& table_;
  Indices open_;  // Those that have a name and no role yet.
};

[[noreturn]] void ask_for(const TableReader& table, std::string_view what, std::string_view flag) {
  refuse("{}: cannot tell which of the columns {} {}; use {}, and `header = false` if those are not names",
         table.name(), quoted_list(table.columns()), what, flag);
}

// A file without a header would lose its first row.
void expect_header(const TableReader& table, std::size_t label) {
  if (!table.has_header_row()) return;
  const std::string& name = table.columns()[label];
  const auto has_it = [&](const Cells& row) { return label_key(row[label]) == label_key(name); };
  if (formats::parse_number(name) || std::ranges::any_of(table.sample(), has_it)) {
    refuse(
        "{} seems to have no header: its first row has the label \"{}\"; add a header, or use `header = "
        "false`",
        table.name(), name);
  }
}

// A pair with usual names stays one, as its table may have parses or reasons too. But "text3" goes on from
// "text1" and "text2", and "text_c" from "text_a" and "text_b".
bool stays_a_pair(const TableReader& table, const Indices& texts, const Indices& fields) {
  if (texts.size() != 2) return false;
  const auto stem = [&](std::size_t column) {
    const std::string name = formats::folded(table.columns()[column]);
    return name.substr(0, name.size() - 1);
  };
  return stem(texts[0]) != stem(texts[1]) ||
         std::ranges::none_of(fields, [&](std::size_t column) { return stem(column) == stem(texts[0]); });
}

// Adds the `fields` to the text that was guessed, in the table's order.
void add_fields(const TableReader& table, const Indices& fields, std::span<const std::size_t> labels,
                Columns& columns) {
  if (stays_a_pair(table, columns.text, fields)) return;
  for (const std::size_t column : fields)
    (restates(table, column, labels) ? columns.restating : columns.text).push_back(column);
  // The guess may have taken the label's description for the text, since that was longer.
  const auto is_leak = [&](std::size_t column) {
    return std::ranges::count(fields, column) == 0 && formats::folded(table.columns()[column]) != "text" &&
           holds_prose(table, column, false) && restates(table, column, labels);
  };
  if (columns.text.size() > 1 && is_leak(columns.text.front())) {
    columns.restating.push_back(columns.text.front());
    columns.text.erase(columns.text.begin());
  }
  std::ranges::sort(columns.text);
}

// For a table that has only some of a model's fields. Other prose may be one of the rest under a new name.
void take_fields_by_name(Chooser& chooser, const std::vector<std::string>& names, Columns& columns) {
  Chooser rest = chooser;
  Columns found;
  for (const std::string& name : names) {
    const Indices match = rest.all_named(std::array{name});
    found.fields.push_back(match.empty() ? std::nullopt : std::optional(rest.take(match.front())));
    found.text.insert(found.text.end(), match.begin(), match.end());
  }
  if (found.text.empty()) return;
  std::vector<std::string> lacking;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!found.fields[i]) lacking.push_back(names[i]);
  }
  for (const std::size_t column : rest.fields()) {
    const TableReader& table = chooser.table();
    if (columns.label && restates(table, column, std::array{*columns.label})) continue;
    refuse(
        "{} lacks the model's {}, and has the other text \"{}\"; name the columns to read in `text_columns`",
        table.name(), quoted_list(lacking), table.columns()[column]);
  }
  for (const std::size_t column : found.text) columns.text.push_back(chooser.take(column));
  columns.fields = std::move(found.fields);
}

// A model of fields reads any number of columns. A single one is its main field, and the others are blank.
void fit_to_fields(const std::vector<std::string>& names, Columns& columns) {
  if (!columns.fields.empty() || columns.text.size() >= names.size()) return;
  columns.fields.resize(names.size());
  if (columns.text.size() == 1) {
    columns.fields[main_field(names)] = columns.text.front();
  } else {
    std::ranges::copy(columns.text, columns.fields.begin());
  }
}

}  // namespace

Text Columns::text_of(const formats::Row& row) const {
  Cells cells;
  if (fields.empty()) {
    for (const std::size_t column : text) cells.push_back(row.cells[column]);
  }
  for (const std::optional<std::size_t>& column : fields) cells.push_back(column ? row.cells[*column] : "");
  return text_of_fields(cells);
}

std::vector<std::string> Columns::warnings(const TableReader& table, const models::HeadInfo& trained) const {
  std::vector<std::string> lacking;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (!fields[i]) lacking.push_back(trained.text_columns[i]);
  }
  if (lacking.empty() || table.is_list_of_texts()) return {};
  return {fmt::format("{}: the model was trained on {}, and gets only {}", table.name(),
                      quoted_list(trained.text_columns), quoted_list(names_in(table).text_columns))};
}

models::HeadInfo Columns::names_in(const TableReader& table) const {
  models::HeadInfo head;
  for (const std::size_t column : text) head.text_columns.push_back(table.columns()[column]);
  if (label) head.label_column = table.columns()[*label];
  return head;
}

formats::HeaderHints header_hints(const TableFormat& format, const models::HeadInfo& trained, RowUse use) {
  formats::HeaderHints hints{.wanted =
                                 format.text_columns.empty() ? trained.text_columns : format.text_columns};
  const std::string& label = format.label_column.empty() ? trained.label_column : format.label_column;
  if (use == RowUse::labelled && !label.empty()) hints.wanted.push_back(label);
  std::erase_if(hints.wanted,
                [](const std::string& name) { return formats::parse_number(name).has_value(); });
  std::set<std::string> familiar{"id", "index"};
  for (const Names names : {Names(kPairNames), Names(kTextNames), Names(kLabelNames)}) {
    for (const std::string_view name : names) familiar.emplace(name);
  }
  hints.familiar.assign(familiar.begin(), familiar.end());
  return hints;
}

bool has_label_column(const TableReader& table) { return !Chooser(table).label_by_name().empty(); }
std::vector<std::size_t> number_columns(const TableReader& table) { return Chooser(table).numbers(); }
std::vector<std::size_t> prose_columns(const TableReader& table) { return Chooser(table).prose(); }

bool passes_over_data(const TableReader& table, const models::HeadInfo& used) {
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    const std::string& name = table.columns()[column];
    if (name.empty() || name == used.label_column || is_id(table, column)) continue;
    if (has_name(name, kLabelNames)) return true;
    if (std::ranges::count(used.text_columns, name) > 0) continue;
    if (!holds_codes(table, column) || holds_numbers(table, column) || repeats(table, column)) return true;
  }
  return false;
}

std::optional<std::string> note_of_unused(const TableReader& table, std::span<const std::size_t> used,
                                          std::span<const std::size_t> restating) {
  std::vector<bool> is_named(table.columns().size());
  std::vector<std::string> leaks;
  for (const std::size_t column : used) is_named[column] = true;
  for (const std::size_t column : restating) {
    is_named[column] = true;
    leaks.push_back(table.columns()[column]);
  }
  std::vector<std::string> others;
  for (std::size_t column = 0; column < is_named.size(); ++column) {
    if (!is_named[column] && !table.columns()[column].empty()) others.push_back(table.columns()[column]);
  }
  if (others.empty() && leaks.empty()) return std::nullopt;
  std::string note = table.name() + ": columns left out: " + quoted_list(others);
  if (leaks.empty()) return note;
  return fmt::format("{}{}{}, which would give the label away", note, others.empty() ? "" : "; and ",
                     quoted_list(leaks));
}

void expect_texts_by_number(const TableReader& table, std::span<const std::size_t> texts,
                            const models::HeadInfo& trained) {
  Indices other_prose = prose_columns(table);
  std::erase_if(other_prose, [&](std::size_t column) {
    return std::ranges::count(texts, column) > 0 || table.columns()[column] == trained.label_column;
  });
  for (std::size_t i = 0; i < std::min(texts.size(), trained.text_columns.size()); ++i) {
    const std::string& number = trained.text_columns[i];
    const std::size_t column = texts[i];
    if (number != std::to_string(column + 1) && number != table.columns()[column]) continue;
    if (!formats::parse_number(number)) continue;
    const bool is_blank = is_mostly(table.sample(), column, formats::is_blank);
    if (holds_codes(table, column) ||
        (!is_blank && !holds_sentences(table, column) && !other_prose.empty())) {
      refuse(
          "{}: the model was trained on column {}, but here that holds such as \"{:.60}\"; name the texts in "
          "`text_columns`, and use `header = false` if the first row is data",
          table.name(), number, table.sample().front()[column]);
    }
  }
}

Columns choose_columns(const TableReader& table, const TableFormat& format, const models::HeadInfo& trained,
                       RowUse use, Guessing guess, std::span<const std::size_t> flags) {
  const bool has_fields = reads_fields(trained);
  Chooser chooser(table);
  Columns columns;
  const auto offer_label = [&](const Indices& found) {
    if (!columns.label && found.size() == 1) columns.label = chooser.take(found.front());
  };
  const auto offer_text = [&](const Indices& found) {
    if (!columns.text.empty()) return;
    for (const std::size_t column : found) columns.text.push_back(chooser.take(column));
  };

  // A resumed run names the fields of its training file, some of which its validation file may lack.
  const bool names_own_fields = has_fields && std::ranges::equal(format.text_columns, trained.text_columns,
                                                                 {}, formats::folded, formats::folded);
  for (const std::string& name : names_own_fields ? Cells() : format.text_columns)
    columns.text.push_back(chooser.take(table.column(name)));
  const bool is_guessed = columns.text.empty();
  if (!flags.empty()) offer_label({flags.front()});
  if (guess == Guessing::whole_file) {
    for (std::size_t i = 1; i < flags.size(); ++i) chooser.take(flags[i]);
  }
  if (use == RowUse::labelled && !format.label_column.empty())
    offer_label({table.column(format.label_column)});
  offer_text(chooser.all_named(trained.text_columns));
  if (format.text_columns.empty() && guess == Guessing::whole_file)
    expect_texts_by_number(table, columns.text, trained);
  offer_label(chooser.all_named(std::array{trained.label_column}));
  offer_label(chooser.label_by_name());
  if (has_fields && columns.text.empty()) take_fields_by_name(chooser, trained.text_columns, columns);
  const std::size_t count = has_fields ? 1 : trained.text_columns.size();
  // One text serves a model of fields only if the table has no other.
  const bool may_guess = !has_fields || chooser.fields().size() < 2;
  if (may_guess) offer_text(chooser.text_by_name(count));
  const bool label_named = columns.label && format.label_column.empty() && flags.empty();
  // Without a known name or a label to check it by, a header cannot be told from a first row.
  const bool header_is_sure = use == RowUse::labelled || label_named || !format.header || chooser.has_id();
  if (may_guess && header_is_sure && count < 2) offer_text(chooser.text_by_contents());

  const bool is_new_model = use == RowUse::labelled && trained.text_columns.empty() && trained.labels.empty();
  const bool reads_all_prose = is_new_model && is_guessed && guess == Guessing::whole_file;
  Indices fields = reads_all_prose ? chooser.fields() : Indices();
  const auto expect_text = [&] {
    if (!columns.text.empty()) return;
    const std::string own = fmt::format("hold the model's {}", quoted_list(trained.text_columns));
    ask_for(table, has_fields ? own : (count == 2 ? "hold the pair of texts" : "holds the text"),
            "`text_columns`");
  };
  if (fields.empty()) expect_text();
  if (has_fields) fit_to_fields(trained.text_columns, columns);
  if (use != RowUse::labelled) {
    columns.label.reset();
    return columns;
  }

  const Indices labels = chooser.label_by_contents(fields);
  // Where no name shows the text, sentences that repeat may as well be queries as classes.
  const auto may_be_text = [&](std::size_t column) {
    return columns.text.empty() && holds_sentences(table, column);
  };
  if (std::ranges::none_of(labels, may_be_text)) offer_label(labels);
  if (!columns.label) ask_for(table, "holds the label", "`label_column`");
  if (format.header && !label_named) expect_header(table, *columns.label);
  std::erase(fields, *columns.label);
  if (!fields.empty())
    add_fields(table, fields, flags.empty() ? Indices{*columns.label} : Indices(flags.begin(), flags.end()),
               columns);
  expect_text();
  return columns;
}

}  // namespace levin::tasks
