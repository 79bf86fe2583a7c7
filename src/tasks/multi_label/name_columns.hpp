#pragma once

#include <vector>

#include "tasks/tables/reading.hpp"

/// Labels that are given by name, one in each of several columns.
namespace levin::tasks {

/// Those that the format names, or such as "label1" and "label2", or those that hold the model's labels. None
/// if the table has its labels in another form.
std::vector<std::size_t> name_columns(const formats::TableReader& table, const Source& source);

/// Whether a cell of such a column only fills a place, as "NONE" does.
bool means_no_label(std::string_view cell);

}  // namespace levin::tasks
