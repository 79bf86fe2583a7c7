#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "formats/json_text.hpp"
#include "formats/table_layout.hpp"

namespace levin::formats {

/// Whether a line starts as a JSON object with a member does.
bool opens_json_object(std::string_view line);

/// The columns of a table in JSON Lines: the members that its objects have between them. Names that differ
/// only in case or spacing are one column, unless an object has both.
class JsonColumns {
 public:
  enum class NewMembers : std::uint8_t { add, leave_out };

  /// The columns come in the order of the members, or else in that of their names.
  explicit JsonColumns(bool sorts_members) : sorts_members_(sorts_members) {}

  /// Each column's value in a line, as it is spelled there; empty if the object lacks it. A line that is not
  /// an object is an `InputError`.
  Cells values_of(std::string_view line, NewMembers new_members);

  void add(const std::string& name);

  const Cells& names() const { return names_; }

  /// Some of the members that were left out.
  const std::set<std::string>& left_out() const { return left_out_; }

 private:
  bool sorts_members_;
  Cells names_;
  std::map<std::string, std::size_t> by_name_;
  std::map<std::string, std::size_t> by_folded_name_;
  std::set<std::string> left_out_;
};

}  // namespace levin::formats
