#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

/// The values in a table, as people and spreadsheets write them.
namespace levin::formats {

/// Without the white space around it, no-break spaces included.
std::string_view trimmed(std::string_view cell);

inline bool is_blank(std::string_view cell) { return trimmed(cell).empty(); }

/// What stays the same when a name is written in other letter case, spacing or Unicode form.
std::string folded(std::string_view name);

/// A finite number with a decimal point or comma. One that could also have a thousands separator, such as
/// "1,234", counts only if its mark is `decimal_mark`.
std::optional<double> parse_number(std::string_view cell, char decimal_mark = '.');

/// Whether it is a whole number of 64 bits that is written back the same, which "007" is not.
bool is_plain_integer(std::string_view cell);

/// One line of CSV, with its ending. A cell that a spreadsheet would run as a formula gets a `'` in front.
std::string csv_line(std::span<const std::string> cells);

}  // namespace levin::formats
