#pragma once

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command.hpp"

namespace levin::cli {

std::string program_help();
std::string command_help(const Command& command, const std::deque<FlagSpec>& specs,
                         const std::vector<std::string>& leading);

/// The name that `word` is most likely a slip for, if any is near.
std::optional<std::string_view> closest(std::string_view word, const std::vector<std::string_view>& names);

std::string join(const std::vector<std::string>& words, std::string_view separator);

}  // namespace levin::cli
