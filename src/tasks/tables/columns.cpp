#include "tasks/tables/columns.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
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

constexpr auto kIdNames =
    std::to_array<std::string_view>({"id", "idx", "index", "uid", "uuid", "guid", "key"});

class Chooser {
 public:
  explicit Chooser(const TableReader& table) : table_(table) {
    for (std::size_t i = 0; i < table.columns().size(); ++i) {
      if (!table.columns()[i].empty()) open_.push_back(i);
    }
  }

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
    const auto rivals = [&](std::size_t column) { return is_prose(column) && column != known.front(); };
    return known.size() == 1 && std::ranges::none_of(open_, rivals) ? known : Indices();
  }

  Indices prose() const {
    return where(
        [&](std::size_t column) { return is_prose(column) && !is_id(column) && !holds_codes(column); });
  }

  Indices numbers() const {
    const auto is_number = [](std::string_view cell) { return formats::parse_number(cell, ',').has_value(); };
    return where(
        [&](std::size_t column) { return !is_id(column) && is_mostly(table_.sample(), column, is_number); });
  }

  Indices text_by_contents() const {
    if (open_.size() == 1 && may_be_words(open_.front())) return open_;
    return only(prose());
  }

  Indices label_by_contents() const {
    if (open_.size() == 1 && !is_id(open_.front())) return open_;
    return where([&](std::size_t column) { return repeats(column); });
  }

  bool has_id() const {
    return std::ranges::any_of(open_, [&](std::size_t column) { return is_id(column); });
  }

 private:
  static Indices only(const Indices& columns) { return columns.size() == 1 ? columns : Indices(); }

  template <class Test>
  Indices where(const Test& test) const {
    Indices found;
    std::ranges::copy_if(open_, std::back_inserter(found), test);
    return found;
  }

  Indices named(Names names) const {
    return where([&](std::size_t column) {
      const std::string key = formats::folded(table_.columns()[column]);
      return std::ranges::any_of(names, [&](std::string_view name) { return formats::folded(name) == key; });
    });
  }

  bool is_id(std::size_t column) const {
    const std::string& spelled = table_.columns()[column];
    const std::string name = formats::folded(spelled);
    const bool is_camel_case = spelled.ends_with("Id") ||
                               (spelled.ends_with("ID") && spelled.find_first_of("aeiou") != spelled.npos);
    return std::ranges::count(kIdNames, name) > 0 || name.ends_with("_id") || name.ends_with(" id") ||
           is_camel_case || name.starts_with("unnamed: ");
  }

  // Such as ids, dates and addresses, which may be all that a table has left without its text.
  bool holds_codes(std::size_t column) const {
    return is_mostly(table_.sample(), column, [](std::string_view cell) {
      cell = formats::trimmed(cell);
      const auto count = [&](char first, char last) {
        return std::ranges::count_if(cell, [&](char c) { return c >= first && c <= last; });
      };
      if (cell.empty() || count('\x01', '~') < std::ssize(cell)) return false;
      return count('0', '9') >= count('a', 'z') + count('A', 'Z') ||
             (count(' ', ' ') == 0 && cell.find_first_of("0123456789/@") != cell.npos);
    });
  }

  bool may_be_words(std::size_t column) const {
    return !is_id(column) && !holds_codes(column) && (is_prose(column) || !repeats(column));
  }

  // Three words; or as much in a script that has no spaces.
  bool is_prose(std::size_t column) const {
    return is_mostly(table_.sample(), column, [](std::string_view cell) {
      cell = formats::trimmed(cell);
      return std::ranges::count(cell, ' ') >= 2 ||
             std::ranges::count_if(cell, [](char c) { return (c & 0x80) != 0; }) >= 24;
    });
  }

  bool repeats(std::size_t column) const {
    std::set<std::string_view> values;
    for (const Cells& row : table_.sample()) values.insert(row[column]);
    return values.size() > 1 && 2 * values.size() <= table_.sample().size();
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
  if (table.is_json()) return;
  const std::string& name = table.columns()[label];
  const auto has_it = [&](const Cells& row) { return label_key(row[label]) == label_key(name); };
  if (formats::parse_number(name) || std::ranges::any_of(table.sample(), has_it)) {
    refuse(
        "{} seems to have no header: its first row has the label \"{}\"; add a header, or use `header = "
        "false`",
        table.name(), name);
  }
}

}  // namespace

Text Columns::text_of(const formats::Row& row) const {
  return text.size() == 2 ? Text{row.cells[text[0]], row.cells[text[1]]} : Text{row.cells[text[0]]};
}

models::HeadInfo Columns::names_in(const TableReader& table) const {
  models::HeadInfo head;
  for (const std::size_t column : text) head.text_columns.push_back(table.columns()[column]);
  if (label) head.label_column = table.columns()[*label];
  return head;
}

bool is_mostly(std::span<const Cells> rows, std::size_t column,
               const std::function<bool(const std::string&)>& test) {
  return 2 * std::ranges::count_if(rows, [&](const Cells& row) { return test(row[column]); }) >
         std::ssize(rows);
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

Columns choose_columns(const TableReader& table, const TableFormat& format, const models::HeadInfo& trained,
                       RowUse use) {
  if (format.text_columns.size() > 2) refuse("`text_columns` takes one column, or two for a pair");
  Chooser chooser(table);
  Columns columns;
  for (const std::string& name : format.text_columns)
    columns.text.push_back(chooser.take(table.column(name)));
  const auto offer_label = [&](const Indices& found) {
    if (!columns.label && found.size() == 1) columns.label = chooser.take(found.front());
  };
  const auto offer_text = [&](const Indices& found) {
    if (!columns.text.empty()) return;
    for (const std::size_t column : found) columns.text.push_back(chooser.take(column));
  };

  if (use == RowUse::labelled && !format.label_column.empty())
    offer_label({table.column(format.label_column)});
  offer_text(chooser.all_named(trained.text_columns));
  offer_label(chooser.all_named(std::array{trained.label_column}));
  offer_label(chooser.label_by_name());
  offer_text(chooser.text_by_name(trained.text_columns.size()));
  const bool label_named = columns.label && format.label_column.empty();
  // Without a known name or a label to check it by, a header cannot be told from a first row.
  const bool header_is_sure = use == RowUse::labelled || label_named || !format.header || chooser.has_id();
  if (header_is_sure && trained.text_columns.size() < 2) offer_text(chooser.text_by_contents());
  if (columns.text.empty())
    ask_for(table, trained.text_columns.size() == 2 ? "hold the pair of texts" : "holds the text",
            "`text_columns`");
  if (columns.text.size() > 2) refuse("the model's config.json names more than two text columns");
  if (use == RowUse::unlabelled) return {columns.text};

  offer_label(chooser.label_by_contents());
  if (!columns.label) ask_for(table, "holds the label", "`label_column`");
  if (format.header && !label_named) expect_header(table, *columns.label);
  return columns;
}

}  // namespace levin::tasks
