#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "formats/table_layout.hpp"

namespace levin::formats {

/// Whether a line starts as a JSON object with a member does.
bool opens_json_object(std::string_view line);

/// The same text, but valid JSON where it has the `NaN` or `Infinity` that Python writes: they become 0.
std::string with_finite_numbers(std::string_view json);

/// The columns of a table in JSON Lines: the members that its objects have between them. Names that differ
/// only in case or spacing are one column, unless an object has both.
class JsonColumns {
 public:
  enum class NewMembers : std::uint8_t { add, leave_out };

  /// Each column's value in a line, as it is spelled there; empty if the object lacks it. A line that is not
  /// an object is an `InputError`.
  Cells values_of(std::string_view line, NewMembers new_members);

  void add(const std::string& name);

  const Cells& names() const { return names_; }

  /// Some of the members that were left out.
  const std::set<std::string>& left_out() const { return left_out_; }

 private:
  Cells names_;
  std::map<std::string, std::size_t> by_name_;
  std::map<std::string, std::size_t> by_folded_name_;
  std::set<std::string> left_out_;
};

/// Whether a JSON value is a list or an object.
inline bool is_nested(std::string_view value) { return value.starts_with('[') || value.starts_with('{'); }

/// A JSON value as a cell: a string's text, nothing for `null` or `NaN`, and else its own spelling.
std::string cell_of(std::string_view value);

}  // namespace levin::formats
