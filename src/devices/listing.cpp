#include "devices/listing.hpp"

#include <charconv>
#include <fstream>
#include <sstream>

namespace levin::devices {

namespace fs = std::filesystem;

Paths numbered_entries(const fs::path& folder, std::string_view prefix) {
  Paths found = entries(folder, prefix);
  std::erase_if(found, [&](const fs::path& path) {
    return !parse_index(path.filename().native().substr(prefix.size()));
  });
  return found;
}

std::string first_line(const fs::path& file) {
  std::ifstream stream(file);
  std::string line;
  std::getline(stream, line);
  return line;
}

std::vector<std::string> split_list(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream >> std::ws, part, separator);) {
    part.erase(part.find_last_not_of(" \t\r\n") + 1);
    parts.push_back(part);
  }
  return parts;
}

std::optional<int> parse_index(std::string_view text) {
  int number = -1;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

}  // namespace levin::devices
