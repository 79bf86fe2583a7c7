#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tasks/inference/answer_stream.hpp"
#include "tasks/tables/columns.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {

/// The target of a row that has the label for "none of these".
inline constexpr double kNoClass = -1;

/// The largest amount. Its square, summed over many rows, must still fit in 32 bits.
inline constexpr double kLargestTarget = 1e15;

struct LabelledText {
  Text text;
  double target = 0;  ///< A class's id, or a value.
  std::int64_t line = 0;
};

/// How a file to answer is read. It may be a list of texts, unless `format` says that it has columns.
formats::TableForm form_to_answer(const TableFormat& format);

formats::TableOptions table_options(const TableFormat& format, const models::HeadInfo& trained, RowUse use,
                                    formats::TableForm form);

class TextRows;
struct Source;

/// The rows of a table of single texts that no model was trained on, or of a list of texts. Without a `form`,
/// it is read as a file to answer.
TextRows rows_of_texts(const std::filesystem::path& table, const TableFormat& format,
                       std::optional<formats::TableForm> form = std::nullopt,
                       RowUse use = RowUse::unlabelled);

/// Throws `InputError` unless the text columns that `format` names suit the model that was `trained`.
void expect_trained_columns(const TableFormat& format, const models::HeadInfo& trained);

/// Opens a table to answer, with as many texts in a row as the model was `trained` on.
TextRows rows_to_answer(const std::filesystem::path& table, const TableFormat& format,
                        const models::HeadInfo& trained, RowUse use = RowUse::unlabelled);

/// The rows of a table, as texts and targets.
class TextRows {
 public:
  /// `trained` is what a model says of the columns it was trained on, if anything.
  TextRows(const std::filesystem::path& file, const TableFormat& format, const models::HeadInfo& trained,
           RowUse use, formats::TableForm form = formats::TableForm::automatic);

  /// Labelled rows to learn from.
  explicit TextRows(const Source& source);

  /// For a task that chooses its columns in its own way.
  TextRows(const std::filesystem::path& file, formats::TableOptions options,
           const std::function<Columns(const formats::TableReader&)>& choose);

  /// In labelled use, a row without its text or label is a bad row.
  std::optional<formats::Row> next();

  Text text_of(const formats::Row& row) const { return columns_.text_of(row); }
  const std::string& label_of(const formats::Row& row) const { return row.cells[*columns_.label]; }
  std::string label_as_json(const formats::Row& row) const { return row.as_json(*columns_.label); }
  std::size_t label_column() const { return *columns_.label; }

  /// It refers to these rows.
  ItemSource<formats::Row> source();

  /// The next row that has one of the `labels`, or a number if there is just one label. Others are bad rows.
  std::optional<LabelledText> next_labelled(const Labels& labels);

  /// Lets a bare number stand for the class with that id, as in data that was made for another's model.
  void allow_class_ids() { allows_ids_ = true; }

  /// Gives the rows with this label, unless it is empty, the target `kNoClass`.
  void allow_none(const std::string& label);
  /// Has the message for an unknown label say that it could stand for no class.
  void suggest_none() { suggests_none_ = true; }
  bool is_none(const formats::Row& row) const;

  const formats::TableReader& table() const { return table_; }
  formats::TableReader& table() { return table_; }

  /// The names of the columns in use. It has no labels.
  models::HeadInfo column_names() const { return columns_.names_in(table_); }

  /// Lines for the user on the columns that are used, and on those that are left out. GLUE has none.
  std::vector<std::string> notes() const;

  /// On the model's fields that the table lacks.
  const std::vector<std::string>& column_warnings() const { return column_warnings_; }

  /// Those, and others on what was left out, or guessed, so far.
  std::vector<std::string> warnings() const;

 private:
  void expect_one_label_in_a_row() const;
  void look_for_fields(const models::HeadInfo& trained);
  std::optional<double> target_of(const formats::Row& row, const Labels& labels);
  std::optional<int> class_by_id(const formats::Row& row, const Labels& labels);

  formats::TableReader table_;
  Columns columns_;
  std::vector<std::string> column_warnings_;
  bool trains_ = false;
  bool is_glue_ = false;
  bool allows_ids_ = false;
  bool suggests_none_ = false;
  std::optional<Labels> none_;
  std::string id_mapping_;  // Empty until a number has been taken for an id.
  std::string number_beyond_ids_;
};

/// `answer_all` for `source`, which draws from `rows`. It tells the user of the columns first, and warns
/// last.
template <class SomeModel, class Item, class Sink>
void answer_rows(const SomeModel& model, const TextRows& rows, const ItemSource<Item>& source,
                 const Sink& sink) {
  say(model.options(), rows.notes());
  const std::vector<std::string> warnings = answer_all(model, source, sink);
  warn(model.options(), rows.warnings());
  warn(model.options(), warnings);
}

}  // namespace levin::tasks
