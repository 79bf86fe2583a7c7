#include "cli/parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "cli/help.hpp"
#include "levin/error.hpp"

namespace levin::cli {
namespace {

using Kind = FlagSpec::Kind;
using Words = std::span<const std::string>;

// "-" is standard input, "-1e-3" a number, and "-- so [MASK]" a text.
bool looks_like_flag(std::string_view word) {
  const std::string_view name = word.substr(0, word.find('='));
  return name.size() > 1 && name[0] == '-' && name.find_first_of("0123456789.") != 1 &&
         name.find(' ') == std::string_view::npos;
}

// Takes a flag and its values off `words`.
Setting take_flag(std::string_view command, Words& words, std::deque<FlagSpec>& specs) {
  const std::string& word = words.front();
  words = words.subspan(1);
  const std::size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  std::optional<Setting> setting = find_flag(name, specs);
  if (!setting) throw InputError(fmt::format("unknown flag {}; {}", name, advice_on(command, name, specs)));

  const Kind kind = setting->spec->kind;
  if (equals < word.size() - 1) {
    setting->values.push_back(word.substr(equals + 1));
  } else if (kind == Kind::toggle) {
    setting->values.emplace_back("true");
  } else if (equals == std::string::npos && !words.empty() && !words.front().starts_with("--")) {
    setting->values.push_back(words.front());
    words = words.subspan(1);
  } else {
    throw InputError(name + ": expected a value");  // As after `--output=$UNSET`, or `--output --json`.
  }
  for (; kind == Kind::list && !words.empty() && !looks_like_flag(words.front()); words = words.subspan(1))
    setting->values.push_back(words.front());
  return *setting;
}

Setting take_positional(std::string_view command, Words& words, std::deque<FlagSpec>& specs,
                        const std::vector<Setting>& given) {
  const std::string& word = words.front();
  words = words.subspan(1);
  for (FlagSpec& spec : specs) {
    const bool has_room = spec.kind == Kind::list || std::ranges::count(given, &spec, &Setting::spec) == 0;
    if (spec.positional() && has_room) return {.spec = &spec, .source = spec.name, .values = {word}};
  }
  throw InputError(fmt::format("unexpected argument '{}'; see `levin {} --help`", word, command));
}

// A list grows. Of any other flag the last value counts, so that a script can append to a command.
void merge(Setting setting, std::vector<Setting>& given) {
  const auto earlier = std::ranges::find(given, setting.spec, &Setting::spec);
  if (earlier == given.end()) {
    given.push_back(std::move(setting));
  } else if (setting.spec->kind == Kind::list) {
    earlier->values.insert(earlier->values.end(), setting.values.begin(), setting.values.end());
  } else {
    *earlier = std::move(setting);
  }
}

}  // namespace

std::optional<Setting> find_flag(const std::string& name, std::deque<FlagSpec>& specs) {
  for (FlagSpec& spec : specs) {
    if (spec.name == name) return Setting{&spec, name};
    for (const auto& [alias, inverted] : spec.aliases) {
      if (alias == name) return Setting{&spec, name, inverted};
      const bool has_abseil_negation = spec.kind == Kind::toggle && alias.find('_') != std::string::npos;
      if (has_abseil_negation && name == "--no" + alias.substr(2)) return Setting{&spec, name, !inverted};
    }
  }
  return std::nullopt;
}

std::string advice_on(std::string_view command, std::string_view word, const std::deque<FlagSpec>& specs) {
  std::vector<std::string_view> names;
  names.reserve(specs.size());
  for (const auto& spec : specs) names.push_back(spec.name);
  if (const auto name = closest(word, names)) return fmt::format("did you mean {}?", *name);
  return fmt::format("see `levin {} --help`", command);
}

std::vector<Setting> parse_command_line(std::string_view command, const std::vector<std::string>& arguments,
                                        std::deque<FlagSpec>& specs) {
  std::vector<Setting> given;
  Words words = arguments;
  bool takes_flags = true;
  while (!words.empty()) {
    if (takes_flags && words.front() == "--") {
      // Where there is no text to follow, it only ends a list.
      takes_flags = std::ranges::none_of(specs, &FlagSpec::positional);
      words = words.subspan(1);
    } else if (takes_flags && looks_like_flag(words.front())) {
      merge(take_flag(command, words, specs), given);
    } else {
      merge(take_positional(command, words, specs, given), given);
    }
  }
  return given;
}

}  // namespace levin::cli
