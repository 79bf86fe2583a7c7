#pragma once

#include <optional>
#include <string_view>

#include "tasks/spans/code_points.hpp"

namespace levin::tasks {

/// The whole words nearest to `place` that differ from `answer` only in how they are typed: in letter case,
/// spaces, quotation marks, dashes, Unicode form, or a full stop at the answer's end.
std::optional<Span> find_loosely(const CodePoints& context, std::string_view answer, std::int32_t place);

}  // namespace levin::tasks
