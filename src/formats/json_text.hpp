#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

/// The parts of a JSON text that has been checked, each as it is spelled there. The JSON library would keep
/// neither a number's digits nor the order of members.
namespace levin::formats {

struct JsonMember {
  std::string name;
  std::string_view value;
};

/// None unless the value is an object.
std::vector<JsonMember> members_in(std::string_view value);

/// None unless the value is a list.
std::vector<std::string_view> items_in(std::string_view value);

/// The value of the first of these names that a member has, or else nothing.
std::string_view value_named(const std::vector<JsonMember>& members,
                             std::initializer_list<std::string_view> names);

/// Members that have no value are left out.
std::string json_object(const std::vector<JsonMember>& members);

/// Whether a JSON value is a list or an object.
inline bool is_nested(std::string_view value) { return value.starts_with('[') || value.starts_with('{'); }

/// A JSON value as a cell: a string's text, nothing for `null` or `NaN`, and else its own spelling.
std::string cell_of(std::string_view value);

/// Checks a text. Python's `NaN` and `Infinity` pass.
bool is_json(std::string_view text);

/// The same text, but valid JSON where it has the `NaN` or `Infinity` that Python writes: they become 0.
std::string with_finite_numbers(std::string_view json);

}  // namespace levin::formats
