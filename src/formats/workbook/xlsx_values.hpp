#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// How Office Open XML stores a cell's value.
namespace levin::formats {

/// A text with each "_x000D_" as the character that it stands for, and with plain line ends.
std::string without_xlsx_escapes(std::string_view stored);

/// A text as XML can hold it: with its own escapes, and with those of that kind.
std::string with_xlsx_escapes(std::string_view text);

/// Whether a number format shows a date or a time. `code` is empty for one that is built in.
bool is_date_format(std::int64_t id, std::string_view code);

/// Days since the workbook's epoch as "2024-01-31", "2024-01-31 12:30:00" or "12:30:00".
std::optional<std::string> date_of(double days, bool counts_from_1904);

/// 0 for "A7", 27 for "AB7".
std::int64_t column_of(std::string_view reference);

/// "A" for 0, "AB" for 27.
std::string letters_of(std::int64_t column);

/// Whether it refers to a cell or calls a function. pandas stores any text that starts with "=" as a formula.
bool is_true_formula(std::string_view formula);

}  // namespace levin::formats
