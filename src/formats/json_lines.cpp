#include "formats/json_lines.hpp"

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"

namespace levin::formats {
namespace {

constexpr std::string_view kSource = "the line";

struct Member {
  std::string name;
  std::string_view value;
};

// The library keeps no number's spelling, so the object that it has checked is cut into members here.
std::vector<Member> members_of(std::string_view line) {
  check_json(with_finite_numbers(line), kSource);
  line = trimmed(line);
  if (!line.starts_with('{')) refuse("expected a JSON object, but found {:.60}", line);
  std::vector<Member> members;
  std::size_t start = 1;
  std::size_t colon = 0;
  int depth = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (c == '"') at = closing_quote(line, at);
    if (depth == 1 && c == ':') colon = at;
    if (depth == 1 && (c == ',' || c == '}') && colon > start) {
      if (members.size() == kMaxColumns) refuse("the row has more than {} fields", kMaxColumns);
      members.push_back({cell_of(trimmed(line.substr(start, colon - start))),
                         trimmed(line.substr(colon + 1, at - colon - 1))});
      start = at + 1;
    }
    if (c == '{' || c == '[') ++depth;
    if (c == '}' || c == ']') --depth;
  }
  std::ranges::sort(members, {}, &Member::name);
  const auto twice = std::ranges::adjacent_find(members, {}, &Member::name);
  if (twice != members.end()) refuse("the object has the member \"{:.60}\" twice", twice->name);
  return members;
}

}  // namespace

bool opens_json_object(std::string_view line) {
  line = trimmed(line);
  return line.starts_with('{') && trimmed(line.substr(1)).starts_with('"');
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

Cells JsonColumns::values_of(std::string_view line, NewMembers new_members) {
  constexpr std::size_t kMostLeftOut = 100;
  const std::vector<Member> members = members_of(line);
  Cells values(names_.size());
  std::vector<const Member*> unknown;
  for (const Member& member : members) {
    if (const auto column = by_name_.find(member.name); column != by_name_.end()) {
      values[column->second] = member.value;
    } else {
      unknown.push_back(&member);
    }
  }
  for (const Member* member : unknown) {
    const auto alike = by_folded_name_.find(folded(member->name));
    if (alike != by_folded_name_.end() && values[alike->second].empty()) {
      values[alike->second] = member->value;
    } else if (new_members == NewMembers::add) {
      add(member->name);
      values.emplace_back(member->value);
    } else if (left_out_.size() < kMostLeftOut) {
      left_out_.insert(member->name);
    }
  }
  return values;
}

void JsonColumns::add(const std::string& name) {
  by_name_.emplace(name, names_.size());
  by_folded_name_.emplace(folded(name), names_.size());
  names_.emplace_back(trimmed(name));
}

std::string cell_of(std::string_view value) {
  if (value == "null" || value == "NaN") return "";
  if (!value.starts_with('"')) return std::string(value);
  if (value.find('\\') == std::string_view::npos) return std::string(value.substr(1, value.size() - 2));
  return parse_json_string(value);
}

}  // namespace levin::formats
