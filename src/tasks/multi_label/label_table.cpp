#include "tasks/multi_label/label_table.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/multi_label/flags.hpp"
#include "tasks/multi_label/name_columns.hpp"
#include "tasks/tables/columns.hpp"
#include "tasks/tables/json_cells.hpp"
#include "tasks/tables/label_lists.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

using formats::Cells;
using formats::Json;
using formats::Row;
using formats::TableReader;
using Indices = std::vector<std::size_t>;

Cells split_at(std::string_view text, std::string_view separator) {
  Cells parts;
  for (std::size_t end = 0; (end = text.find(separator)) != text.npos;
       text.remove_prefix(end + separator.size()))
    parts.emplace_back(text.substr(0, end));
  parts.emplace_back(text);
  return parts;
}

// Label Studio has {"choices": [...]}, and spaCy {"bug": 1, "ui": 0}.
std::optional<Cells> names_in(const Json& value) {
  Cells names;
  const Json& list = value.contains("choices") ? value["choices"] : value;
  for (const auto& [key, item] : list.items()) {
    if (item.is_structured() || item.is_null()) return std::nullopt;
    const std::string text = item.is_string() ? item.get<std::string>() : item.dump();
    if (list.is_object() && !as_flag(text)) return std::nullopt;
    if (!list.is_object() || as_flag(text) == true) names.push_back(list.is_object() ? key : text);
  }
  return names;
}

std::optional<Cells> names_in(std::string_view cell, const std::string& separator) {
  cell = formats::trimmed(cell);
  if (cell.starts_with("c(")) cell.remove_prefix(1);  // R's vectors
  if (cell.starts_with('(') && cell.ends_with(')') && cell.find_first_of("'\"") != cell.npos)
    return list_items('[' + std::string(cell.substr(1, cell.size() - 2)) + ']');
  if (const auto value = nested_value(cell)) return names_in(*value);
  const bool is_bracketed =
      (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('{') && cell.ends_with('}'));
  if (!is_bracketed)
    return split_at(cell, cell.find('\n') != cell.npos && separator == "," ? "\n" : separator);
  const std::string inside(cell.substr(1, cell.size() - 2));
  return list_items('[' + inside + ']').value_or(split_at(inside, ","));
}

// A few slips do not hide a column of flags. Nor does a stray "no" make one of a column of notes.
bool holds_flags(const TableReader& table, std::size_t column, Guessing guess) {
  const bool counts_blanks = guess == Guessing::first_rows;
  std::size_t flags = 0;
  std::size_t blanks = 0;
  std::size_t others = 0;
  for (const Cells& row : table.sample()) {
    const std::string& cell = row[column];
    if (formats::is_blank(cell)) {
      blanks += counts_blanks ? 1 : 0;
    } else if (guess == Guessing::first_rows ? is_plain_flag(cell) : as_flag(cell).has_value()) {
      ++flags;
    } else {
      ++others;
    }
  }
  return flags > 0 && flags + blanks >= 3 * others;
}

// Those that the format names; else the model's labels; else, with no column of labels, all that hold flags.
Indices flag_columns(const TableReader& table, const Source& source) {
  Indices columns;
  for (const std::string& name : source.format.label_columns) columns.push_back(table.column(name));
  if (!columns.empty() || !source.format.label_column.empty()) return columns;
  if (first_column(table, {source.trained.label_column, "tags"})) return {};
  if (source.trained.labels.empty() && has_label_column(table)) return {};
  const Labels trained(source.trained.labels);
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    const std::string& name = table.columns()[column];
    const bool is_label = trained.names().empty() ? !name.empty() && holds_flags(table, column, source.guess)
                                                  : trained.find(name).has_value();
    if (is_label) columns.push_back(column);
  }
  return columns.size() > 1 ? columns : Indices();
}

class LabelTable {
 public:
  explicit LabelTable(const Source& source)
      : table_(source.path, options_for(source)),
        names_(name_columns(table_, source)),
        flags_(names_.empty() ? flag_columns(table_, source) : Indices()),
        separator_(source.format.label_separator.empty() ? source.trained.label_separator
                                                         : source.format.label_separator) {
    TableFormat format = source.format;
    const auto usual =
        first_column(table_, {source.trained.label_column, "labels", "label", "tags", "accept"});
    if (several().empty() && format.label_column.empty() && usual)
      format.label_column = std::to_string(*usual + 1);
    columns_ = choose_columns(table_, format, source.trained, RowUse::labelled, source.guess, several());
    if (several().empty()) inspect_lists(source);
    const Labels present(flag_names());
    for (const std::string& label : source.trained.labels) {
      if (!flags_.empty() && !present.find(label))
        refuse("{} has no column for the label \"{:.60}\"; it has {}", table_.name(), label,
               quoted_list(table_.columns()));
    }
  }

  TableReader& table() { return table_; }
  const TableReader& table() const { return table_; }
  const Columns& columns() const { return columns_; }

  Cells flag_names() const { return names_of_columns(flags_); }
  Cells label_columns() const {
    return names_of_columns(several().empty() ? Indices{columns_.label.value()} : several());
  }

  /// For lists of flags, the number of each place.
  Cells place_names() const {
    Cells names;
    while (names.size() < flags_in_a_list_) names.push_back(std::to_string(names.size()));
    return names;
  }

  std::optional<std::string> note_of_unused() const {
    Indices used = several();
    used.insert(used.end(), columns_.text.begin(), columns_.text.end());
    used.push_back(columns_.label.value());
    return tasks::note_of_unused(table_, used, columns_.restating);
  }

  models::HeadInfo column_names() const {
    models::HeadInfo head = columns_.names_in(table_);
    head.label_separator = separator_;
    if (!several().empty()) head.label_column.clear();
    return head;
  }

  /// Throws `InputError` with what is wrong with the row.
  Cells names_of(const Row& row) const {
    if (!flags_.empty()) return flagged_names(row);
    if (!names_.empty()) return names_in_columns(row);
    const std::string& cell = row.cells[*columns_.label];
    return flags_in_a_list_ > 0 ? flagged_places(cell) : listed_names(cell);
  }

 private:
  static formats::TableOptions options_for(const Source& source) {
    if (!source.format.label_columns.empty() && !source.format.label_column.empty())
      refuse("give `label_column` or `label_columns`, not both");
    formats::TableOptions options = labelled_table(source, {});
    options.hints = header_hints(source.format, source.trained, RowUse::labelled);
    return options;
  }

  // The columns of the labels, if they are in more than one.
  const Indices& several() const { return names_.empty() ? flags_ : names_; }

  Cells names_of_columns(const Indices& columns) const {
    Cells names;
    for (const std::size_t column : columns) names.push_back(table_.columns()[column]);
    return names;
  }

  std::optional<Cells> items_in(std::string_view cell) const {
    return names_in(cell, separator_.empty() ? "," : separator_);
  }

  // A list has its own commas, and a label that the model has is never parted.
  void guess_separator(const Cells& trained) {
    std::set<std::string> cells;
    for (const Cells& row : table_.sample()) {
      const std::string_view cell = formats::trimmed(row[*columns_.label]);
      if (cell.find_first_of("[{(") == 0 || cell.starts_with("c(")) return;
      cells.emplace(cell);
    }
    cells.insert(trained.begin(), trained.end());
    const char mark = separator_of(cells).value_or(',');
    const auto has_mark = [&](const std::string& name) { return name.find(mark) != name.npos; };
    if (mark != ',' && std::ranges::none_of(trained, has_mark)) separator_ = mark;
  }

  void inspect_lists(const Source& source) {
    const Guessing guess = source.guess;
    const bool is_given = !separator_.empty();
    if (!is_given && guess == Guessing::whole_file) guess_separator(source.trained.labels);
    std::set<std::string> names;
    std::set<std::size_t> lengths;
    for (const Cells& row : table_.sample()) {
      const Cells items = items_in(row[*columns_.label]).value_or(Cells());
      for (const std::string& item : items) names.emplace(formats::trimmed(item));
      lengths.insert(items.size());
    }
    const bool are_plain_flags = lengths.size() == 1 && names == std::set<std::string>{"0", "1"};
    if (guess == Guessing::whole_file || are_plain_flags)
      flags_in_a_list_ = flags_in_a_list(table_.sample(), *columns_.label);
    if (flags_in_a_list_ > 0) {
      if (!is_given) separator_.clear();
      return;
    }
    if (are_tags({names.begin(), names.end()}))
      refuse("{}: the labels are a tag for each word, and this task takes a set of names", table_.name());
    if (separator_.empty()) expect_no_other_separator(names);
  }

  // Such as "bug;ui" beside "bug" or "bug;new". With spaces, each part must be a name by itself.
  void expect_no_other_separator(const std::set<std::string>& names) const {
    for (const char* separator : {";", "|", "#", " "}) {
      std::map<std::string, int> uses;
      for (const std::string& name : names) {
        for (const std::string& part : split_at(name, separator)) ++uses[label_key(part)];
      }
      const auto recurs = [&](const std::string& part) { return uses.at(label_key(part)) > 1; };
      const auto is_name = [&](const std::string& part) { return names.contains(part); };
      for (const std::string& name : names) {
        Cells parts = split_at(name, separator);
        std::erase_if(parts, formats::is_blank);
        const bool joins =
            *separator == ' ' ? std::ranges::all_of(parts, is_name) : std::ranges::any_of(parts, recurs);
        if (parts.size() < 2 || !joins) continue;
        refuse(
            "{}: \"{:.60}\" may be one label or several. Use `label_separator = '{}'` to part them, or "
            "`label_separator = ,` to keep it whole",
            table_.name(), name, separator);
      }
    }
  }

  Cells listed_names(const std::string& cell) const {
    std::optional<Cells> names = items_in(cell);
    if (!names) refuse("the label {:.60} is not a list of names", cell);
    std::erase_if(*names, formats::is_blank);
    return *std::move(names);
  }

  // An empty list sets no flag.
  Cells flagged_places(const std::string& cell) const {
    const std::optional<Cells> items = flag_items(cell);
    if (!items || (!items->empty() && items->size() != flags_in_a_list_))
      refuse("the label {:.60} is not a list of {} flags, as the others are", cell, flags_in_a_list_);
    Cells names;
    for (std::size_t place = 0; place < items->size(); ++place) {
      const std::optional<bool> flag = as_flag((*items)[place]);
      if (!flag) refuse("the label {:.60} has {}, not 0 or 1", cell, (*items)[place]);
      if (*flag) names.push_back(std::to_string(place));
    }
    return names;
  }

  Cells names_in_columns(const Row& row) const {
    Cells names;
    for (const std::size_t column : names_) {
      if (!means_no_label(row.cells[column])) names.push_back(row.cells[column]);
    }
    return names;
  }

  Cells flagged_names(const Row& row) const {
    Cells names;
    for (const std::size_t column : flags_) {
      const std::optional<bool> flag = as_flag(row.cells[column]);
      if (!flag) refuse("\"{}\" is \"{:.60}\", not 0 or 1", table_.columns()[column], row.cells[column]);
      if (*flag) names.push_back(table_.columns()[column]);
    }
    return names;
  }

  TableReader table_;
  Indices names_;  // Each of these columns holds a label's name.
  Indices flags_;
  Columns columns_;
  std::string separator_;
  std::size_t flags_in_a_list_ = 0;  // As in [0, 1, 0], whose labels are then numbered from 0.
};

Labels labels_in(const std::vector<Cells>& names, const LabelTable& table, const Source& source,
                 const Cells& order, Reading& reading) {
  if (!table.flag_names().empty()) return Labels(table.flag_names());
  // A label that no row has keeps its place, so that the model's outputs are in the order of the lists.
  if (source.guess == Guessing::whole_file && !table.place_names().empty())
    return Labels(table.place_names());
  std::map<std::string, std::int64_t> counts;
  for (const Cells& row : names) {
    for (const std::string& name : row) ++counts[name];
  }
  Labels labels = Labels::found_in(counts, reading.warnings, order);
  const std::size_t count = labels.names().size();
  constexpr std::size_t kAlwaysPlausible = 10;
  if (count < 2 || (count > kAlwaysPlausible && count > names.size())) {
    refuse("{} has {} different labels in {} rows of its column {}; name another `label_column`",
           table.table().name(), count, names.size(), quoted_list(table.label_columns()));
  }
  return labels;
}

}  // namespace

std::vector<MultiLabelRow> read_label_table(const Source& source, Reading& reading) {
  LabelTable file(source);
  TableReader& table = file.table();
  const Labels trained(source.trained.labels);
  std::vector<MultiLabelRow> rows;
  std::vector<Cells> names;
  ValueLabels values;
  reading = {.head = file.column_names()};
  read_rows(table, source, file.columns().text, table.find_column("answer"), reading, [&](const Row& row) {
    Text text = file.columns().text_of(row);
    if (formats::is_blank(text.first + text.second.value_or(""))) refuse("the text is blank");
    Cells own = file.names_of(row);
    for (const std::string& name : own) {
      if (!trained.names().empty() && !trained.find(name))
        refuse("the label \"{:.60}\" is not among the model's: {}", name, quoted_list(trained.names()));
      if (!reading.head.label_column.empty()) values.add(name, row.as_json(*file.columns().label));
    }
    if (rows.empty()) {
      for (const std::string& name : file.place_names()) values.add(name, row.as_json(*file.columns().label));
    }
    rows.push_back({.text = std::move(text), .line = row.line});
    names.push_back(std::move(own));
  });
  reading.notes.push_back(fmt::format("{}: texts from {}, labels from {}", table.name(),
                                      quoted_list(reading.head.text_columns),
                                      quoted_list(file.label_columns())));
  if (source.format.label_separator.empty() && !reading.head.label_separator.empty())
    reading.notes.back() += fmt::format(", parted at \"{}\"", reading.head.label_separator);
  if (const auto note = trained.names().empty() ? file.note_of_unused() : std::nullopt)
    reading.notes.push_back(*note);
  std::ranges::copy(file.columns().warnings(table, source.trained), std::back_inserter(reading.warnings));

  const Cells order = label_order(source.format, table, *file.columns().label);
  const Labels labels =
      trained.names().empty() ? labels_in(names, file, source, order, reading).ordered_as(order) : trained;
  reading.head.labels = labels.names();
  reading.head.value_labels = values.among(labels);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::set<int> ids;
    for (const std::string& name : names[i]) ids.insert(labels.find(name).value());
    rows[i].labels.assign(ids.begin(), ids.end());
  }
  if (trained.names().empty())
    reading.notes.push_back(fmt::format("{} labels: {}", labels.names().size(), quoted_list(labels.names())));
  return rows;
}

}  // namespace levin::tasks
