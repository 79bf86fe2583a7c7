#pragma once

#include <filesystem>
#include <memory>

#include "formats/rows/row_source.hpp"

namespace levin::formats {

/// The rows of a file, a pipe, a folder or a glob, in whatever form it has. `TableOptions::name` is set.
std::unique_ptr<RowSource> open_rows(const std::filesystem::path& path, const TableOptions& options);

/// Whether an input is a table that cannot be read as lines of text, as CSV can: a workbook, Parquet, a JSON
/// list, YAML, fastText's lines, or a folder. It must be no pipe.
bool is_table_by_form(const std::filesystem::path& path);

}  // namespace levin::formats
