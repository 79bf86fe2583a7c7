#include "tasks/tables/json_cells.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "formats/cells.hpp"
#include "levin/error.hpp"

namespace levin::tasks {
namespace {

using formats::Json;

// Takes a Python string off the front of `rest`, and gives it in JSON's spelling.
std::string take_string(std::string_view& rest) {
  const char quote = rest.front();
  std::string text = "\"";
  std::size_t at = 1;
  for (; at < rest.size() && rest[at] != quote; ++at) {
    const bool is_escape = rest[at] == '\\' && at + 1 < rest.size();
    const char c = rest[is_escape ? ++at : at];
    if (is_escape && c == 'x') {
      text += "\\u00";
      continue;
    }
    if (is_escape ? c != '\'' : c == '"') text += '\\';
    text += c;
  }
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return text + '"';
}

std::string python_as_json(std::string_view rest) {
  std::string json;
  while (!rest.empty()) {
    const char c = rest.front();
    if (c == '\'' || c == '"') {
      json += take_string(rest);
      continue;
    }
    json += c == '(' ? '[' : (c == ')' ? ']' : c);
    rest.remove_prefix(1);
  }
  return json;
}

std::optional<Json> parsed(std::string_view text) {
  try {
    return formats::parse_json(text, "the cell");
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<Json> nested_value(std::string_view cell) {
  cell = formats::trimmed(cell);
  if (!cell.starts_with('[') && !cell.starts_with('{')) return std::nullopt;
  std::optional<Json> value = parsed(cell);
  return value ? value : parsed(python_as_json(cell));
}

const Json& member(const Json& value, std::initializer_list<const char*> names) {
  static const Json none;
  for (const char* name : names) {
    if (value.contains(name)) return value[name];
  }
  return none;
}

std::span<const Json> items_of(const Json& value) {
  if (!value.is_array()) return {};
  return value.get_ref<const Json::array_t&>();
}

std::optional<std::int32_t> as_offset(const Json& value) {
  std::optional<double> number;
  if (value.is_number()) number = value.get<double>();
  if (value.is_string()) number = formats::parse_number(value.get<std::string>());
  if (!number || *number < 0 || *number > std::numeric_limits<std::int32_t>::max() ||
      std::floor(*number) != *number)
    return std::nullopt;
  return static_cast<std::int32_t>(*number);
}

}  // namespace levin::tasks
