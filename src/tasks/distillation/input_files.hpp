#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tasks/tables/reading.hpp"
#include "tasks/tables/rows.hpp"

/// What the jobs share in reading the files of a distillation, where any row may lack its label.
namespace levin::tasks {

/// Passes on each row with its text, and adds the notes and warnings to `reading`.
void read_all(TextRows& rows, Reading& reading, const std::function<void(Text, const formats::Row&)>& add);

/// The two columns with names such as "query" and "passage", or else none.
std::vector<std::string> pair_columns_in(const Source& source);

}  // namespace levin::tasks
