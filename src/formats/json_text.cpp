#include "formats/json_text.hpp"

#include <algorithm>

#include "formats/cells.hpp"
#include "formats/json.hpp"
#include "levin/error.hpp"

namespace levin::formats {
namespace {

// What stands between the commas of a list or an object.
std::vector<std::string_view> parts_of(std::string_view value) {
  std::vector<std::string_view> parts;
  std::size_t start = 1;
  int depth = 0;
  for (std::size_t at = 0; at < value.size(); ++at) {
    const char c = value[at];
    if (c == '"') at = closing_quote(value, at);
    if (depth == 1 && (c == ',' || c == '}' || c == ']')) {
      const std::string_view part = trimmed(value.substr(start, at - start));
      if (!part.empty()) parts.push_back(part);
      start = at + 1;
    }
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
  }
  return parts;
}

}  // namespace

std::vector<JsonMember> members_in(std::string_view value) {
  std::vector<JsonMember> members;
  if (!value.starts_with('{')) return members;
  for (const std::string_view part : parts_of(value)) {
    const std::size_t end = closing_quote(part, 0) + 1;
    members.push_back({cell_of(part.substr(0, end)), trimmed(part.substr(part.find(':', end) + 1))});
  }
  return members;
}

std::vector<std::string_view> items_in(std::string_view value) {
  return value.starts_with('[') ? parts_of(value) : std::vector<std::string_view>();
}

std::string_view value_named(const std::vector<JsonMember>& members,
                             std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(members, name, &JsonMember::name);
    if (found != members.end()) return found->value;
  }
  return {};
}

std::string json_object(const std::vector<JsonMember>& members) {
  std::string text = "{";
  for (const auto& [name, value] : members) {
    if (value.empty()) continue;
    if (text.size() > 1) text += ',';
    text.append(quoted_for_json(name)).append(":").append(value);
  }
  return text + '}';
}

std::string cell_of(std::string_view value) {
  if (value == "null" || value == "NaN") return "";
  if (!value.starts_with('"')) return std::string(value);
  if (value.find('\\') == std::string_view::npos) return std::string(value.substr(1, value.size() - 2));
  return parse_json_string(value);
}

bool is_json(std::string_view text) {
  try {
    check_json(with_finite_numbers(text), "");
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::string with_finite_numbers(std::string_view json) {
  std::string result(json);
  if (json.find("NaN") == std::string_view::npos && json.find("Infinity") == std::string_view::npos)
    return result;
  for (std::size_t at = 0; at < json.size(); ++at) {
    if (json[at] == '"') {
      at = closing_quote(json, at);
      continue;
    }
    for (const std::string_view word : {"NaN", "Infinity"}) {
      if (json.substr(at).starts_with(word)) result.replace(at, word.size(), word.size(), ' ')[at] = '0';
    }
  }
  return result;
}

}  // namespace levin::formats
