#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace levin::pjrt {

/// A folder of serialized programs, which processes and hosts may share. A failure to use it only costs a
/// compile, so nothing here throws. Files that are not its own are left alone.
struct CompileCache {
  /// Empty for no cache.
  std::filesystem::path folder;
  std::int64_t most_bytes = 0;

  /// Nothing for an entry that is absent or damaged. `key` must be fit for a file's name.
  std::optional<std::string> find(const std::string& key) const;

  /// Then removes the entries that were longest unused, down to the limit.
  void keep(const std::string& key, std::string_view program) const;
};

}  // namespace levin::pjrt
