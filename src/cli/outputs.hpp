#pragma once

#include <deque>

#include "cli/flags.hpp"

namespace levin::cli {

/// As the end of a pattern for `Flag::writes`: the files of the model in that folder.
inline constexpr const char* kModelFiles = "{model}";

/// Throws `InputError` if an output that the flags name, or standard output, is one of the command's inputs.
void protect_inputs(const std::deque<FlagSpec>& specs);

}  // namespace levin::cli
