#pragma once

#include <string>
#include <vector>

#include "formats/table.hpp"

namespace levin::tasks {

/// A column's name in lower case, without the marks between its words or a number at its end. "Hard Negative
/// 2" gives "hardnegative".
std::string stem_of(const std::string& column);

/// The columns that have one of the `stems`, such as "label", "label2" and "label_3", by their numbers.
std::vector<std::size_t> numbered_columns(const formats::TableReader& table,
                                          const std::vector<std::string>& stems);

}  // namespace levin::tasks
