#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "cli/flags.hpp"

// From the command line, or from a config file, to the text that each flag was given.

namespace levin::cli {

/// The text that a user gave for a flag.
struct Setting {
  FlagSpec* spec = nullptr;
  std::string source;  ///< For messages: the spelling used, and the file if there is one.
  bool inverted = false;
  std::vector<std::string> values;
};

/// The flag that has this name or alias, as a setting without values.
std::optional<Setting> find_flag(const std::string& name, std::deque<FlagSpec>& specs);

/// What to tell a user who wrote `word`, which is no flag.
std::string advice_on(std::string_view command, std::string_view word, const std::deque<FlagSpec>& specs);

std::vector<Setting> parse_command_line(std::string_view command, const std::vector<std::string>& arguments,
                                        std::deque<FlagSpec>& specs);

/// Reads the keys at the top of a TOML file, and then those under `[command]`.
std::vector<Setting> parse_config(std::string_view command, const std::filesystem::path& file,
                                  std::deque<FlagSpec>& specs);

}  // namespace levin::cli
