#pragma once

#include <string>
#include <vector>

#include "tasks/tables/reading.hpp"

namespace levin::tasks {

/// How a file uses its tags, each of which goes by an id.
struct TagUses {
  std::vector<std::string> names;
  std::vector<std::vector<std::size_t>> sentences;
  bool are_parts_of_speech = false;  ///< Their column's name says so.
};

/// The name that `parse_tags` should read for each tag, where a file has no "O". Another tag may stand for
/// that, and numbers may stand for the tags of IOB2. Tags that show no such thing keep their names.
std::vector<std::string> standard_names(const TagUses& uses, const Source& source);

}  // namespace levin::tasks
