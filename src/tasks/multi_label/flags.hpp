#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "formats/table_layout.hpp"

/// Labels that are given as a yes or a no for each.
namespace levin::tasks {

/// 1 or 0 in any spelling, true or false, yes or no, or a mark. A blank cell is a no.
std::optional<bool> as_flag(std::string_view cell);

/// Whether release 0.2 knew the flag, and so whether its runs counted it in a column or a list.
bool is_plain_flag(std::string_view cell);

/// The items of a list of flags or of numbers from 0 to 1, however JSON, Python, NumPy, PyTorch, R or a
/// spreadsheet prints it. Nothing, if the cell holds anything else.
std::optional<formats::Cells> flag_items(std::string_view cell);

/// How many flags each row has in the column, as in [0, 1, 0]; or 0, if it holds names or ids.
std::size_t flags_in_a_list(std::span<const formats::Cells> rows, std::size_t column);

}  // namespace levin::tasks
