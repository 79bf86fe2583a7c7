#pragma once

#include <filesystem>
#include <string>

namespace levin::tasks {

/// What a run's record calls an input. A resume knows it by its contents, and the folders above it would tell
/// a reader of the user and the machine.
inline std::string recorded_name(const std::filesystem::path& input) {
  const std::filesystem::path path = input.lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

}  // namespace levin::tasks
