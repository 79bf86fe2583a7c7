#include "formats/json_lines.hpp"

#include <algorithm>
#include <vector>

#include "core/fail.hpp"
#include "formats/cells.hpp"
#include "formats/json.hpp"

namespace levin::formats {
namespace {

constexpr std::string_view kSource = "the line";

std::vector<JsonMember> checked_members(std::string_view line) {
  check_json(with_finite_numbers(line), kSource);
  line = trimmed(line);
  if (!line.starts_with('{')) refuse("expected a JSON object, but found {:.60}", line);
  std::vector<JsonMember> members = members_in(line);
  if (members.size() > kMaxColumns) refuse("the row has more than {} fields", kMaxColumns);
  std::vector<std::string_view> names;
  names.reserve(members.size());
  for (const JsonMember& member : members) names.emplace_back(member.name);
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end())
    refuse("the object has the member \"{:.60}\" twice", *twice);
  return members;
}

}  // namespace

bool opens_json_object(std::string_view line) {
  line = trimmed(line);
  return line.starts_with('{') && trimmed(line.substr(1)).starts_with('"');
}

Cells JsonColumns::values_of(std::string_view line, NewMembers new_members) {
  constexpr std::size_t kMostLeftOut = 100;
  std::vector<JsonMember> members = checked_members(line);
  if (sorts_members_) std::ranges::sort(members, {}, &JsonMember::name);
  Cells values(names_.size());
  std::vector<const JsonMember*> unknown;
  for (const JsonMember& member : members) {
    if (const auto column = by_name_.find(member.name); column != by_name_.end()) {
      values[column->second] = member.value;
    } else {
      unknown.push_back(&member);
    }
  }
  for (const JsonMember* member : unknown) {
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

}  // namespace levin::formats
