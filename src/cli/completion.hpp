#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>

#include "cli/flags.hpp"

/// `levin --complete WORD...` serves the shells' completion scripts. It gives a line for each word that the
/// last one may become, and nothing where that is a path or other free text.
namespace levin::cli {

std::string complete_command(std::string_view start);

/// `words` are those after the command's name.
std::string complete_flags(std::span<const std::string> words, const std::deque<FlagSpec>& specs);

}  // namespace levin::cli
