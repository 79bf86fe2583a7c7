#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "cli/flags.hpp"

namespace levin::cli {

struct Command {
  std::string_view name;
  std::string_view summary;  ///< One short line, for the list of commands.
  std::string_view example;  ///< One or more whole command lines.
  /// Declares its flags, calls `flags.parse()`, does the work and returns the exit status.
  int (*run)(Flags& flags);
};

struct CommandGroup {
  std::string_view title;
  std::vector<Command> commands;
};

/// In the order that `levin --help` lists them.
const std::vector<CommandGroup>& command_groups();
std::span<const Command> commands();

}  // namespace levin::cli
