#pragma once

#include <optional>
#include <vector>

#include "formats/table.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"
#include "tasks/tables/column_kinds.hpp"

namespace levin::tasks {

enum class RowUse : std::uint8_t {
  labelled,
  unlabelled,  ///< Each row gets an answer, so none may be skipped.
  transfer,    ///< Texts to distill on. The columns are those of `unlabelled`, and bad rows may be skipped.
};

struct Columns {
  std::vector<std::size_t> text;
  std::optional<std::size_t> label;

  /// If the table lacks some of a model's fields: the column of each field, where there is one.
  std::vector<std::optional<std::size_t>> fields;

  /// Those that were left out because they say the label again.
  std::vector<std::size_t> restating;

  Text text_of(const formats::Row& row) const;
  models::HeadInfo names_in(const formats::TableReader& table) const;

  /// On the fields of the model that was `trained` which the table lacks.
  std::vector<std::string> warnings(const formats::TableReader& table, const models::HeadInfo& trained) const;
};

/// How a table to train on is judged.
enum class Guessing : std::uint8_t {
  whole_file,  ///< By all its rows, and each column of prose is read.
  first_rows,  ///< As runs of release 0.2 did, which found one text or a pair with usual names.
};

/// The names by which a table's header can be told from a title above it.
formats::HeaderHints header_hints(const TableFormat& format, const models::HeadInfo& trained, RowUse use);

/// The columns that `format` names; else those that the model was `trained` on; else, for a new model, each
/// column of prose; else the only ones that make sense. Throws `InputError` if that leaves a doubt. If the
/// labels are `flags`, the first of those counts as the label's column.
Columns choose_columns(const formats::TableReader& table, const TableFormat& format,
                       const models::HeadInfo& trained, RowUse use, Guessing guess = Guessing::whole_file,
                       std::span<const std::size_t> flags = {});

/// For `texts` that were found by the columns which a model was `trained` on. A number says nothing of a new
/// file's column, so this throws `InputError` if one that was found by its number holds no texts.
void expect_texts_by_number(const formats::TableReader& table, std::span<const std::size_t> texts,
                            const models::HeadInfo& trained);

/// A line for the user that names the columns which are not `used`, if there are any.
std::optional<std::string> note_of_unused(const formats::TableReader& table,
                                          std::span<const std::size_t> used,
                                          std::span<const std::size_t> restating = {});

/// Whether a task that reads the columns of `used` would pass over labels, or over other words or numbers.
bool passes_over_data(const formats::TableReader& table, const models::HeadInfo& used);

/// Whether a column has one of the usual names of a label.
bool has_label_column(const formats::TableReader& table);

/// The columns of numbers that are no ids.
std::vector<std::size_t> number_columns(const formats::TableReader& table);

/// The columns that have names and hold sentences, in their order.
std::vector<std::size_t> prose_columns(const formats::TableReader& table);

}  // namespace levin::tasks
