#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The library's messages name an option as C++ does, in backticks. The command shows its flag instead.
namespace levin::cli {

/// For an option that has no record in the library. Declaring a flag does this.
void name_option(const std::string& member, const std::string& flag);

/// "`update.accumulate = 4`" becomes "--accumulate 4". Anything else in backticks stays.
std::string with_flags(std::string_view message);
std::vector<std::string> with_flags(std::vector<std::string> messages);

}  // namespace levin::cli
