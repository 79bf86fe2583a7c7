#pragma once

#include "formats/table_writer.hpp"

namespace levin::formats {

/// Writes one sheet, with no formula in it. Throws `InputError` for a row, a column or a text past Excel's
/// limits: for the first two at once, unless `table` is a pipe.
std::unique_ptr<TableWriter> xlsx_writer(OutputLayout layout, const TableReader& table, AtomicFile& file);

}  // namespace levin::formats
