#pragma once

#include <filesystem>
#include <span>

namespace levin {

/// Takes a file's permissions from those who cannot read all of its `sources`, be it for their modes or for
/// those of the folders above them. Its owner keeps theirs. "-" is standard input, and a pipe is private.
void limit_access(const std::filesystem::path& file, std::span<const std::filesystem::path> sources);

/// The same for an open file that will be at `place`.
void limit_access(int descriptor, const std::filesystem::path& place,
                  std::span<const std::filesystem::path> sources);

}  // namespace levin
