#include "cli/parser.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <fstream>
#include <sstream>
#include <system_error>

#include "cli/command.hpp"
#include "cli/help.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

// CLI11 reads a value such as `[MASK]` as a list, in a way that varies by version, and before 2.4 it takes
// a `#` in a TOML string for a comment. So those characters pass through it in disguise.
constexpr std::string_view kSpecial = "[#";
constexpr std::string_view kDisguised = "\x01\x02";

char translate(char letter, std::string_view from, std::string_view to) {
  const std::size_t index = from.find(letter);
  return index == std::string_view::npos ? letter : to[index];
}

std::vector<std::string> translate(std::vector<std::string> words, std::string_view from,
                                   std::string_view to) {
  for (auto& word : words) {
    for (char& letter : word) letter = translate(letter, from, to);
  }
  return words;
}

std::vector<std::string> disguise(const std::vector<std::string>& words) {
  return translate(words, kSpecial, kDisguised);
}
std::vector<std::string> reveal(const std::vector<std::string>& words) {
  return translate(words, kDisguised, kSpecial);
}

// Every way to write every flag, as settings that have no values yet.
std::vector<Setting> spellings_of(std::deque<FlagSpec>& specs) {
  std::vector<Setting> spellings;
  for (auto& spec : specs) {
    spellings.push_back({&spec, spec.name});
    for (const auto& [name, inverted] : spec.aliases) {
      spellings.push_back({&spec, name, inverted});
      const bool has_abseil_negation = spec.kind == FlagSpec::Kind::toggle && name.find('_') != name.npos;
      if (has_abseil_negation) spellings.push_back({&spec, "--no" + name.substr(2), !inverted});
    }
  }
  return spellings;
}

std::string advice(std::string_view command, std::string_view word, const std::deque<FlagSpec>& specs) {
  std::vector<std::string_view> names;
  names.reserve(specs.size());
  for (const auto& spec : specs) names.push_back(spec.name);
  if (const auto name = closest(word, names)) return fmt::format("did you mean {}?", *name);
  return fmt::format("see `levin {} --help`", command);
}

CLI::Option* add_option(CLI::App& app, const Setting& spelling) {
  if (spelling.spec->kind == FlagSpec::Kind::toggle) return app.add_flag(spelling.source);
  const bool is_list = spelling.spec->kind == FlagSpec::Kind::list;
  return app.add_option(spelling.source)
      ->expected(1, is_list ? -1 : 1)
      ->allow_extra_args(is_list)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

// CLI11 would take whatever comes next for the value of `--output=$UNSET` or of `--output --json`.
void refuse_missing_values(const std::vector<std::string>& arguments, const std::vector<Setting>& spellings) {
  for (std::size_t i = 0; i < arguments.size() && arguments[i] != "--"; ++i) {
    const bool is_last_word = i + 1 == arguments.size() || arguments[i + 1].starts_with("--");
    for (const auto& spelling : spellings) {
      if (spelling.spec->kind == FlagSpec::Kind::toggle || spelling.spec->positional()) continue;
      if (arguments[i] == spelling.source + '=' || (arguments[i] == spelling.source && is_last_word)) {
        throw InputError(fmt::format("{}: expected a value", spelling.source));
      }
    }
  }
}

// Moves a spelling's first value to its flag. Unless that is a list the last one counts, so that a script can
// append to a command.
void add_next_value(Setting& spelling, std::vector<Setting>& given) {
  auto flag = std::ranges::find(given, spelling.spec, &Setting::spec);
  if (flag == given.end()) flag = given.insert(flag, {spelling.spec, spelling.source});
  if (spelling.spec->kind != FlagSpec::Kind::list)
    *flag = {spelling.spec, spelling.source, spelling.inverted};
  flag->values.push_back(std::move(spelling.values.front()));
  spelling.values.erase(spelling.values.begin());
}

// Drops a line's comment and trailing space, and disguises what its strings hold.
void clean_toml(std::string& line) {
  char quote = 0;
  for (char& letter : line) {
    if (quote == 0 && letter == '#') break;
    if (letter == quote) {
      quote = 0;
    } else if (quote != 0) {
      letter = translate(letter, kSpecial, kDisguised);
    } else if (letter == '"' || letter == '\'') {
      quote = letter;
    }
  }
  line.erase(std::min(line.find('#'), line.size()));
  line.erase(line.find_last_not_of(" \t\r") + 1);
}

std::string read_config_file(const std::filesystem::path& file) {
  constexpr std::size_t kMostBytes = 1 << 20;
  std::string text(kMostBytes + 1, '\0');
  std::ifstream stream(file);
  text.resize(stream.read(text.data(), std::ssize(text)).gcount());
  if (text.find('\0') != text.npos) throw InputError(fmt::format("{} is not UTF-8 text", file.string()));
  if (text.size() > kMostBytes)
    throw InputError(fmt::format("{} is larger than the limit of 1 MiB", file.string()));
  if (!stream.eof()) {
    throw InputError(
        fmt::format("cannot read {}: {}", file.string(), std::generic_category().message(errno)));
  }
  return text;
}

std::vector<CLI::ConfigItem> read_toml(const std::filesystem::path& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::size_t kMostNameBytes = 256;  // CLI11 takes memory by the square of a dotted name's length
  std::istringstream stream(read_config_file(file));
  std::stringstream text;
  for (std::string line; std::getline(stream, line);) {
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    clean_toml(line);
    const std::size_t first = line.find_first_not_of(" \t");
    if (first != line.npos && line[first] == '[' && line.size() - first > kMostNameBytes) {
      throw InputError(
          fmt::format("{} has a table whose name is over {} bytes", file.string(), kMostNameBytes));
    }
    // CLI11 misses an array that starts on the next line.
    text << line << (line.ends_with('[') && line[first] != '[' ? ' ' : '\n');
  }
  try {
    return CLI::ConfigTOML().from_config(text);
  } catch (const std::exception& error) {
    throw InputError(fmt::format("{} is not TOML: {}", file.string(), error.what()));
  }
}

bool is_command(std::string_view name) { return std::ranges::count(commands(), name, &Command::name) > 0; }

}  // namespace

std::vector<Setting> parse_command_line(std::string_view command, const std::vector<std::string>& arguments,
                                        std::deque<FlagSpec>& specs) {
  auto settings = spellings_of(specs);
  refuse_missing_values(arguments, settings);
  CLI::App app;
  app.allow_extras();
  std::vector<const CLI::Option*> options;
  options.reserve(settings.size());
  for (const auto& setting : settings) options.push_back(add_option(app, setting));
  try {
    app.parse(disguise({arguments.rbegin(), arguments.rend()}));
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what());
  }
  for (const auto& word : reveal(app.remaining())) {
    if (word == "--") continue;
    if (!word.starts_with('-')) {
      throw InputError(fmt::format("unexpected argument '{}'; see `levin {} --help`", word, command));
    }
    const std::string name = word.substr(0, word.find('='));
    throw InputError(fmt::format("unknown flag {}; {}", name, advice(command, name, specs)));
  }
  for (std::size_t i = 0; i < settings.size(); ++i) settings[i].values = reveal(options[i]->results());
  std::vector<Setting> given;
  for (const CLI::Option* option : app.parse_order()) {
    Setting& setting = settings[std::ranges::find(options, option) - options.begin()];
    if (!setting.values.empty()) add_next_value(setting, given);
  }
  return given;
}

std::vector<Setting> parse_config(std::string_view command, const std::filesystem::path& file,
                                  std::deque<FlagSpec>& specs) {
  const auto spellings = spellings_of(specs);
  std::vector<Setting> settings;
  for (const auto& item : read_toml(file)) {
    if (item.name == "++" || item.name == "--") continue;  // CLI11's marks around a table
    const std::string table = join(item.parents, ".");
    if (!table.empty() && table != command) {
      if (is_command(table)) continue;
      throw InputError(fmt::format("{}: the table [{}] is not the name of a command", file.string(), table));
    }
    const std::string name = "--" + item.name;
    std::string dashed = name;
    std::ranges::replace(dashed, '_', '-');
    const auto spelling = std::ranges::find_if(
        spellings, [&](const Setting& known) { return known.source == name || known.source == dashed; });
    if (spelling == spellings.end() || name == "--config") {
      throw InputError(fmt::format("{}: unknown key '{}'; {}", file.string(), item.name.substr(0, 60),
                                   advice(command, name, specs)));
    }
    settings.push_back({spelling->spec, fmt::format("{} in {}", item.name, file.string()), spelling->inverted,
                        reveal(item.inputs)});
  }
  return settings;
}

}  // namespace levin::cli
