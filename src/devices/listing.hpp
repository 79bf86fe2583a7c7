#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/listing.hpp"

/// Forgiving readers for the system's folders and variables, where anything may be absent or unreadable.
namespace levin::devices {

/// The `entries` that have just a number after `prefix`.
Paths numbered_entries(const std::filesystem::path& folder, std::string_view prefix = {});

std::string first_line(const std::filesystem::path& file);

/// The parts of `text`, without the spaces around them. An empty text has none.
std::vector<std::string> split_list(const std::string& text, char separator);

/// Nothing unless all of `text` is a decimal number from zero up.
std::optional<int> parse_index(std::string_view text);

}  // namespace levin::devices
