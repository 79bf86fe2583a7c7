#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

/// The files in `folder` that match a pattern of the shell, such as "logs/*.csv". A folder that matches gives
/// all files below it.
std::vector<std::filesystem::path> files_matching(const std::filesystem::path& folder,
                                                  const std::filesystem::path& pattern);

/// Throws `InputError` if one of `outputs` is the same plain file as one of `inputs`, under any name. "-" is
/// standard input. The message asks for another `output_name`.
void expect_no_input_among(const std::vector<std::filesystem::path>& outputs,
                           const std::vector<std::filesystem::path>& inputs, std::string_view output_name);

}  // namespace levin

#pragma GCC visibility pop
