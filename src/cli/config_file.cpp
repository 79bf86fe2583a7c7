// The only use of toml++, whose header takes longer to compile than all the commands together.

#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "cli/command.hpp"
#include "cli/parser.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

// toml++ recurses once for each part of a dotted name.
bool has_a_deep_name(std::string_view text) {
  constexpr int kMostDots = 256;
  int dots = 0;
  for (const char letter : text) {
    if (letter == '\n' || letter == ',') dots = 0;
    if (letter == '.' && ++dots > kMostDots) return true;
  }
  return false;
}

// People type values without quotes, as in `max-time = 2h` and `lr = 1e-4, 2e-4`. This makes such a
// value an array of strings, and says whether the line has one.
bool quote_bare_value(std::string& text, std::size_t line) {
  std::size_t start = 0;
  for (; line > 1; --line) start = std::min(text.find('\n', start), text.size() - 1) + 1;
  const std::size_t end = std::min(text.find_first_of("#\r\n", start), text.size());
  const std::size_t equals = text.find('=', start);
  if (equals >= end || text.find_first_of("\"'[{", equals) < end) return false;

  std::istringstream words(text.substr(equals + 1, end - equals - 1));
  std::string array;
  for (std::string word; std::getline(words >> std::ws, word, ',');)
    array += "'" + word.erase(word.find_last_not_of(" \t") + 1) + "',";
  text.replace(equals + 1, end - equals - 1, '[' + array + ']');
  return true;
}

toml::table read_toml(const std::string& file) {
  constexpr std::size_t kMostBytes = 1 << 20;
  std::string text(kMostBytes + 1, '\0');
  std::ifstream stream(file);
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  if (text.find('\0') != text.npos) throw InputError(fmt::format("{} is not UTF-8 text", file));
  if (text.size() > kMostBytes) throw InputError(fmt::format("{} is larger than the limit of 1 MiB", file));
  if (!stream.eof())
    throw InputError(fmt::format("cannot read {}: {}", file, std::generic_category().message(errno)));
  if (has_a_deep_name(text)) throw InputError(fmt::format("{} has a name of over 256 parts", file));
  constexpr int kMostBareValues = 200;
  for (int quoted = 0;; ++quoted) {
    try {
      return toml::parse(text);
    } catch (const toml::parse_error& error) {
      const std::size_t line = error.source().begin.line;
      if (quoted < kMostBareValues && quote_bare_value(text, line)) continue;
      throw InputError(fmt::format("{}:{} is not TOML: {}", file, line, error.description()));
    }
  }
}

// As it would stand on the command line.
std::string text_of(const toml::node& value, const std::string& source) {
  if (const auto* text = value.as_string()) return text->get();
  if (const auto* number = value.as_integer()) return std::to_string(number->get());
  if (const auto* number = value.as_floating_point()) return fmt::format("{}", number->get());
  if (const auto* truth = value.as_boolean()) return truth->get() ? "true" : "false";
  if (const auto* date = value.as_date()) return (std::ostringstream() << date->get()).str();
  throw InputError(source + ": expected a string, a number, a boolean or an array of those");
}

Setting setting_of(std::string_view command, const std::string& file, std::string_view key,
                   const toml::node& value, std::deque<FlagSpec>& specs) {
  const std::string name = "--" + std::string(key);
  std::string dashed = name;
  std::ranges::replace(dashed, '_', '-');
  std::optional<Setting> setting = find_flag(name, specs);
  if (!setting) setting = find_flag(dashed, specs);
  if (!setting || name == "--config") {
    throw InputError(
        fmt::format("{}: unknown key '{}'; {}", file, key.substr(0, 60), advice_on(command, name, specs)));
  }
  setting->source = fmt::format("{} in {}", key, file);
  if (const toml::array* items = value.as_array()) {
    for (const toml::node& item : *items) setting->values.push_back(text_of(item, setting->source));
  } else {
    setting->values.push_back(text_of(value, setting->source));
  }
  return *setting;
}

}  // namespace

std::vector<Setting> parse_config(std::string_view command, const std::filesystem::path& file,
                                  std::deque<FlagSpec>& specs) {
  const toml::table whole = read_toml(file);
  std::vector<Setting> settings;
  for (const auto& [key, value] : whole) {
    if (!value.is_table()) {
      settings.push_back(setting_of(command, file, key.str(), value, specs));
    } else if (key.str() != command && std::ranges::count(commands(), key.str(), &Command::name) == 0) {
      throw InputError(
          fmt::format("{}: the table [{}] is not the name of a command", file.string(), key.str()));
    }
  }
  if (const toml::table* own = whole[command].as_table()) {
    for (const auto& [key, value] : *own)
      settings.push_back(setting_of(command, file, key.str(), value, specs));
  }
  return settings;
}

}  // namespace levin::cli
