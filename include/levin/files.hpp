#pragma once

#include <filesystem>
#include <span>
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

/// Takes a file's permissions from those who cannot read all of its `sources`, be it for their modes or for
/// those of the folders above them. Its owner keeps theirs. "-" is standard input, and a pipe is private.
void limit_access(const std::filesystem::path& file, std::span<const std::filesystem::path> sources);

}  // namespace levin

#pragma GCC visibility pop
