#pragma once

#include <cctype>
#include <string>
#include <string_view>

namespace levin::server {

/// For the names in a protocol, which are ASCII.
inline std::string lower_case(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

}  // namespace levin::server
