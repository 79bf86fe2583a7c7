#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

/// Finding names by a prefix or by a pattern of the shell.
namespace levin {

using Paths = std::vector<std::filesystem::path>;

/// What `folder` holds whose name starts with `prefix`, sorted with shorter names first: "9" before "10". A
/// folder that is absent or unreadable holds nothing.
Paths entries(const std::filesystem::path& folder, std::string_view prefix = {});

/// The same, but a folder that is there and cannot be read is an `InputError`.
Paths checked_entries(const std::filesystem::path& folder, std::string_view prefix = {});

/// Sorted by bytes, whatever the locale.
Paths glob_matches(const std::string& pattern);

bool matches_glob(const std::string& pattern, const std::string& name);

}  // namespace levin
