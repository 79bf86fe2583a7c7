#pragma once

#include <optional>
#include <string_view>

#include "tasks/spans/code_points.hpp"

namespace levin::tasks {

/// A mention that differs from `answer` only in how it is typed: in letter case, spaces, quotation marks,
/// dashes, Unicode form, or a full stop at the answer's end. It is the one at `start`, or else the nearest
/// that is made of whole words. Only with a `start` may it be part of a word.
std::optional<Span> find_loosely(const CodePoints& context, std::string_view answer,
                                 std::optional<std::int32_t> start);

}  // namespace levin::tasks
