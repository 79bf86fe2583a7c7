#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "formats/table.hpp"
#include "levin/tasks/inference.hpp"
#include "levin/tasks/tables.hpp"

namespace levin::tasks {

enum class RowUse : std::uint8_t { labelled, unlabelled };

struct Columns {
  std::vector<std::size_t> text;
  std::optional<std::size_t> label;

  Text text_of(const formats::Row& row) const;
  models::HeadInfo names_in(const formats::TableReader& table) const;
};

/// Whether the column's cell passes `test` in over half of the rows.
bool is_mostly(std::span<const formats::Cells> rows, std::size_t column,
               const std::function<bool(const std::string&)>& test);

/// The names by which a table's header can be told from a title above it.
formats::HeaderHints header_hints(const TableFormat& format, const models::HeadInfo& trained, RowUse use);

/// The columns that `format` names; else those that the model was `trained` on; else the only ones that make
/// sense. Throws `InputError` if that leaves a doubt.
Columns choose_columns(const formats::TableReader& table, const TableFormat& format,
                       const models::HeadInfo& trained, RowUse use);

/// Whether a column has one of the usual names of a label.
bool has_label_column(const formats::TableReader& table);

/// The columns of numbers that are no ids.
std::vector<std::size_t> number_columns(const formats::TableReader& table);

/// The columns that have names and hold sentences, in their order.
std::vector<std::size_t> prose_columns(const formats::TableReader& table);

}  // namespace levin::tasks
