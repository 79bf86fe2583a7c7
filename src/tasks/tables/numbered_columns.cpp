#include "tasks/tables/numbered_columns.hpp"

#include <algorithm>

#include "formats/cells.hpp"
#include "formats/table_layout.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kDigits = "0123456789";

}  // namespace

std::string stem_of(const std::string& column) {
  std::string stem;
  for (const std::string& word : formats::words_of_name(column)) stem += word;
  std::erase(stem, '#');
  return stem.substr(0, stem.find_last_not_of(kDigits) + 1);
}

std::vector<std::size_t> numbered_columns(const formats::TableReader& table,
                                          const std::vector<std::string>& stems) {
  const formats::Cells& names = table.columns();
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < names.size(); ++column) {
    if (std::ranges::count(stems, stem_of(names[column])) > 0) columns.push_back(column);
  }
  std::ranges::stable_sort(columns, {}, [&](std::size_t column) {
    const std::string& name = names[column];
    return formats::parse_number(name.substr(name.find_last_not_of(kDigits) + 1)).value_or(-1);
  });
  return columns;
}

}  // namespace levin::tasks
