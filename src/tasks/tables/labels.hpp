#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace levin::tasks {

/// What stays the same however a label is spelled: in other letter case or spacing, "1.0" for "1", or in a
/// list of its own.
std::string label_key(std::string_view cell);

/// Whether a cell is what programs write where a value is missing, such as "NA".
bool is_placeholder(std::string_view cell);

/// The names of a classifier's classes, by id.
class Labels {
 public:
  explicit Labels(std::vector<std::string> names);

  /// The classes in a column, in the order of their names or numbers, each under its commonest spelling. A
  /// line is added to `warnings` for whatever the user should check. Spellings that are `declared` side by
  /// side, such as "A" and "a", stay classes of their own.
  static Labels found_in(const std::map<std::string, std::int64_t>& counts_by_cell,
                         std::vector<std::string>& warnings, const std::vector<std::string>& declared = {});

  /// The same labels, with those that `order` names first, and in that order. If it names them all, its
  /// further labels are added in their places.
  Labels ordered_as(const std::vector<std::string>& order) const;

  /// By its spelling, or else by a value that just one class has.
  std::optional<int> find(std::string_view cell) const;

  /// By a bare number that is its id. Not if a class has another number in its name, as "1 star" has for the
  /// id 0.
  std::optional<int> find_by_id(std::string_view cell) const;

  /// Whether both have the same classes in the same order, however they are spelled.
  bool are_same_as(const Labels& other) const {
    return names_.size() == other.names_.size() && ids_ == other.ids_ && twin_ids_ == other.twin_ids_;
  }

  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::map<std::string, int> ids_;
  std::map<std::string, int> twin_ids_;  // By exact spelling, for names that share their `label_key`.
  std::map<double, std::vector<int>> ids_by_value_;
  bool may_go_by_id_ = true;
};

/// Finds the labels that a table of JSON Lines has as numbers or booleans, for `HeadInfo::value_labels`.
class ValueLabels {
 public:
  /// `label` was read from the cell that `json` spells, which may be a list.
  void add(std::string_view label, std::string_view json);

  std::vector<std::string> among(const Labels& labels) const;

 private:
  std::set<std::string> found_;
};

/// `"a", "b", "c"`, cut short if there are many.
std::string quoted_list(const std::vector<std::string>& names);

}  // namespace levin::tasks
