#pragma once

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
};

/// The names by which a table's header can be told from a title above it.
formats::HeaderHints header_hints(const TableFormat& format, const models::HeadInfo& trained, RowUse use);

/// The columns that `format` names; else those that the model was `trained` on; else the only ones that make
/// sense. Throws `InputError` if that leaves a doubt.
Columns choose_columns(const formats::TableReader& table, const TableFormat& format,
                       const models::HeadInfo& trained, RowUse use);

}  // namespace levin::tasks
