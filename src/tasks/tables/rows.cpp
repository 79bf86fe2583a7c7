#include "tasks/tables/rows.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "tasks/tables/fields.hpp"
#include "tasks/tables/label_lists.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {
namespace {

// Tags such as "DET NOUN VERB" have no form to know them by, but they follow texts of any length.
bool has_a_label_for_each_word(const formats::TableReader& table, const Columns& columns) {
  const auto spaces = [](const std::string& cell) { return std::ranges::count(formats::trimmed(cell), ' '); };
  std::set<std::ptrdiff_t> lengths;
  for (const formats::Cells& row : table.sample()) {
    if (spaces(row[columns.text.front()]) != spaces(row[*columns.label])) return false;
    lengths.insert(spaces(row[*columns.label]));
  }
  return lengths.size() > 2;
}

formats::TableOptions options_to_learn_from(const Source& source) {
  return source.adapted(
      table_options(source.format, source.trained, RowUse::labelled, formats::TableForm::automatic));
}

std::string mapping_of(const Labels& labels) {
  constexpr std::size_t kShown = 20;
  const std::vector<std::string>& names = labels.names();
  std::string text;
  for (std::size_t id = 0; id < std::min(names.size(), kShown); ++id)
    text += fmt::format("{}{} is \"{:.60}\"", id == 0 ? "" : ", ", id, names[id]);
  return names.size() > kShown ? text + ", and so on" : text;
}

}  // namespace

formats::TableOptions table_options(const TableFormat& format, const models::HeadInfo& trained, RowUse use,
                                    formats::TableForm form) {
  expect_one_label_column(format);
  auto bad_rows = format.skip_bad_rows ? formats::BadRows::skip : formats::BadRows::refuse;
  if (use == RowUse::unlabelled) bad_rows = formats::BadRows::never_skip;
  return {.form = form,
          .header = format.header,
          .hints = header_hints(format, trained, use),
          .encoding = format.encoding,
          .sheet = format.sheet,
          .split = use == RowUse::labelled ? formats::DataSplit::test : formats::DataSplit::unknown,
          .bad_rows = bad_rows,
          .answers_rows = use == RowUse::unlabelled,
          .goes_by_number = use != RowUse::labelled && !format.text_columns.empty() &&
                            formats::parse_number(format.text_columns.front()),
          .needs_labels = use == RowUse::labelled};
}

// A list of texts has the one column "text", whose number is 1.
formats::TableForm form_to_answer(const TableFormat& format) {
  const std::vector<std::string>& names = format.text_columns;
  const bool may_be_list = names.empty() || (format.header && names.size() == 1 &&
                                             (formats::folded(names[0]) == "text" || names[0] == "1"));
  return may_be_list ? formats::TableForm::automatic_or_text : formats::TableForm::automatic;
}

TextRows::TextRows(const std::filesystem::path& file, const TableFormat& format,
                   const models::HeadInfo& trained, RowUse use, formats::TableForm form)
    : table_(file, table_options(format, trained, use, form)),
      columns_(choose_columns(table_, format, trained, use)),
      is_glue_(form == formats::TableForm::plain_tabs) {
  expect_one_label_in_a_row();
  look_for_fields(trained);
}

TextRows::TextRows(const Source& source)
    : table_(source.path, options_to_learn_from(source)),
      columns_(choose_columns(table_, source.format, source.trained, RowUse::labelled, source.guess)),
      trains_(source.trained.labels.empty()) {
  expect_one_label_in_a_row();
  look_for_fields(source.trained);
}

// JSON Lines may leave a blank field out, and so its first lines may all lack it.
void TextRows::look_for_fields(const models::HeadInfo& trained) {
  const auto is_found_by_name = [&](std::size_t field) {
    const std::optional<std::size_t> column = table_.find_column(trained.text_columns[field]);
    return column == columns_.fields[field];
  };
  bool may_come = table_.may_have_later_columns();
  for (std::size_t i = 0; i < columns_.fields.size(); ++i) may_come = may_come && is_found_by_name(i);
  for (std::size_t i = 0; may_come && i < columns_.fields.size(); ++i) {
    if (columns_.fields[i]) continue;
    columns_.fields[i] = columns_.text.emplace_back(table_.column_anywhere(trained.text_columns[i]));
  }
  column_warnings_ = columns_.warnings(table_, trained);
}

void TextRows::expect_one_label_in_a_row() const {
  if (columns_.label && has_a_label_for_each_word(table_, columns_)) {
    refuse(
        "{}: each row has as many labels as words. That is the task tagging, and a classifier takes one name "
        "for a row",
        table_.name());
  }
}

TextRows::TextRows(const std::filesystem::path& file, formats::TableOptions options,
                   const std::function<Columns(const formats::TableReader&)>& choose)
    : table_(file, std::move(options)), columns_(choose(table_)) {}

std::optional<formats::Row> TextRows::next() {
  while (auto row = table_.next()) {
    if (const auto problem = columns_.label ? why_not_one_label(label_of(*row)) : std::nullopt) {
      table_.reject(*row, *problem);
      continue;
    }
    if (!table_.expect_texts(*row, columns_.text)) continue;
    if (!columns_.label) return row;
    const auto blank = [&](std::size_t column) { return formats::is_blank(row->cells[column]); };
    if (blank(*columns_.label)) {
      table_.reject(*row, "the label is blank");
    } else if (!is_glue_ && std::ranges::all_of(columns_.text, blank)) {
      table_.reject(*row, "the text is blank");
    } else {
      return row;
    }
  }
  return std::nullopt;
}

ItemSource<formats::Row> TextRows::source() {
  return {.next = [this] { return next(); },
          .text_of = [this](const formats::Row& row) { return text_of(row); },
          .share_done = [this] { return table_.share_read(); },
          .is_ready = [this] { return table_.ready(); }};
}

std::optional<LabelledText> TextRows::next_labelled(const Labels& labels) {
  while (const auto row = next()) {
    if (const auto target = target_of(*row, labels)) return LabelledText{text_of(*row), *target, row->line};
  }
  return std::nullopt;
}

void TextRows::allow_none(const std::string& label) {
  if (!label.empty()) none_.emplace(std::vector{label});
}

bool TextRows::is_none(const formats::Row& row) const { return none_ && none_->find(label_of(row)); }

std::optional<double> TextRows::target_of(const formats::Row& row, const Labels& labels) {
  if (is_none(row)) return kNoClass;
  const std::string_view cell = formats::trimmed(label_of(row));
  if (labels.names().size() == 1) {
    const auto value = table_.number(row, *columns_.label);
    if (value && std::abs(*value) <= kLargestTarget) return value;
    table_.reject(row,
                  fmt::format("\"{:.60}\" is not a plain number below {:g}; write it with no unit and no "
                              "thousands separator",
                              cell, kLargestTarget));
    return std::nullopt;
  }
  if (const auto id = labels.find(cell)) return id;
  if (const auto id = allows_ids_ ? class_by_id(row, labels) : std::nullopt) return id;
  table_.reject(
      row,
      fmt::format("the label \"{:.60}\" is not among the model's: {}{}", cell, quoted_list(labels.names()),
                  suggests_none_ ? ". If it stands for no class, give it as `none_label`" : ""));
  return std::nullopt;
}

// If one number is no id, none is: the file counts from 1, or from -1. Skipping that row would hide it.
std::optional<int> TextRows::class_by_id(const formats::Row& row, const Labels& labels) {
  const std::optional<int> id = labels.find_by_id(label_of(row));
  if (id && id_mapping_.empty()) id_mapping_ = mapping_of(labels);
  if (!id && number_beyond_ids_.empty() && formats::parse_number(label_of(row)))
    number_beyond_ids_ =
        fmt::format("{}: the label {:.60}", table_.place(row.line), formats::trimmed(label_of(row)));
  if (!id_mapping_.empty() && !number_beyond_ids_.empty()) {
    refuse(
        "{} is not the id of a class, so the file's numbers are not ids ({}); write the classes' names "
        "instead",
        number_beyond_ids_, id_mapping_);
  }
  return id;
}

std::vector<std::string> TextRows::notes() const {
  if (is_glue_) return {};
  const models::HeadInfo names = column_names();
  const std::string label = columns_.label ? ", labels from " + quoted_list({names.label_column}) : "";
  std::vector notes{
      fmt::format("{}: texts from {}{}", table_.name(), quoted_list(names.text_columns), label)};
  if (!trains_) return notes;
  std::vector<std::size_t> used = columns_.text;
  used.push_back(columns_.label.value());
  if (const auto note = note_of_unused(table_, used, columns_.restating)) notes.push_back(*note);
  return notes;
}

std::vector<std::string> TextRows::warnings() const {
  std::vector<std::string> warnings = column_warnings_;
  std::ranges::copy(table_.warnings(), std::back_inserter(warnings));
  if (!id_mapping_.empty()) {
    warnings.push_back(fmt::format("{}: its numbers were taken as the ids of the model's classes: {}",
                                   table_.name(), id_mapping_));
  }
  return warnings;
}

TextRows rows_of_texts(const std::filesystem::path& table, const TableFormat& format,
                       std::optional<formats::TableForm> form, RowUse use) {
  const auto choose = [&](const formats::TableReader& reader) {
    const auto usual = first_column(reader, {"text", "passage", "document", "context", "answer"});
    if (usual && format.text_columns.empty()) return Columns{{*usual}};
    return choose_columns(reader, format, {.text_columns = {"text"}}, RowUse::unlabelled);
  };
  return {table, table_options(format, {}, use, form.value_or(form_to_answer(format))), choose};
}

void expect_trained_columns(const TableFormat& format, const models::HeadInfo& trained) {
  const std::size_t count = trained.text_columns.size();
  if (count == 0 || format.text_columns.empty() || format.text_columns.size() == count) return;
  // Any number of fields can be joined, and a pair can lack one.
  if (reads_fields(trained) && (count > 2 || format.text_columns.size() == 1)) return;
  refuse("the model was trained on {}, so `text_columns` must name {}", count == 1 ? "single texts" : "pairs",
         count == 1 ? "one column" : "two columns");
}

TextRows rows_to_answer(const std::filesystem::path& table, const TableFormat& format,
                        const models::HeadInfo& trained, RowUse use) {
  expect_trained_columns(format, trained);
  return {table, format, trained, use, form_to_answer(format)};
}

std::vector<std::string> read_texts(const std::filesystem::path& table, const TableFormat& format,
                                    const WarningSink& on_warning) {
  if (format.text_columns.size() == 2)
    refuse("two `text_columns` are a pair; name one column, or three or more to be joined");
  TextRows rows = rows_of_texts(table, format);
  std::vector<std::string> texts;
  while (const std::optional<formats::Row> row = rows.next()) texts.push_back(rows.text_of(*row).first);
  if (on_warning) std::ranges::for_each(rows.warnings(), on_warning);
  return texts;
}

}  // namespace levin::tasks
