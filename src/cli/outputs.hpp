#pragma once

#include <deque>
#include <filesystem>
#include <string_view>

#include "cli/flags.hpp"

namespace levin::cli {

/// As the end of a pattern for `Flag::writes`: the files of the model in that folder.
inline constexpr const char* kModelFiles = "{model}";

/// Throws `InputError` if an output that the flags name, or standard output, is one of the command's inputs.
void protect_inputs(const std::deque<FlagSpec>& specs);

/// In any letter case. `extension` is such as ".csv".
bool has_extension(const std::filesystem::path& output, std::string_view extension);

}  // namespace levin::cli
