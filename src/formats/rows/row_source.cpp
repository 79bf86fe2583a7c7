#include "formats/rows/row_source.hpp"

#include <fmt/core.h>

#include "formats/json.hpp"

namespace levin::formats {

std::string Row::as_json(std::size_t column) const {
  if (!json.empty() && !json[column].empty()) return json[column];
  return !json.empty() && cells[column].empty() ? "null" : quoted_for_json(cells[column]);
}

std::string RowSource::short_place(std::int64_t line) const { return fmt::format("{} {}", unit_, line); }

std::string RowSource::place_in(const std::string& name, const std::string& unit, std::int64_t line) {
  return unit == "line" ? fmt::format("{}:{}", name, line) : fmt::format("{}, {} {}", name, unit, line);
}

std::string RowSource::warning_of_empty_rows(std::int64_t count) const {
  return fmt::format("{}: empty rows are left out, and there are {} before the last row", name_, count);
}

}  // namespace levin::formats
