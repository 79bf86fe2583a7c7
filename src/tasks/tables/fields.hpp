#pragma once

#include <optional>
#include <string>
#include <vector>

#include "levin/tasks/pipeline.hpp"

/// Several columns are either the fields of one text, as a subject and a body are, or a true pair, whose two
/// texts are compared. A model's `text_columns` tell which. `text_of_fields` is defined here too.
namespace levin::tasks {

/// Whether a column has a name such as "subject", "Review Title" or "body".
bool is_name_of_a_field(const std::string& name);

/// Three columns or more are. Two are if their names say so: one is a title or a note, or both are usual
/// names of a text.
bool are_fields(const std::vector<std::string>& columns);

/// Whether the model classifies the fields of one text. Any of them may then be blank.
bool reads_fields(const models::HeadInfo& head);

/// A text, or the two of a pair with a line break between them.
inline std::string as_one_string(const Text& text) {
  return text.second ? text.first + '\n' + *text.second : text.first;
}

/// For a model that `reads_fields`: the field that holds a text which comes alone.
std::size_t main_field(const std::vector<std::string>& columns);

}  // namespace levin::tasks
