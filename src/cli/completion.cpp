#include "cli/completion.hpp"

#include <algorithm>

#include "cli/command.hpp"

namespace levin::cli {
namespace {

std::string starting_with(std::string_view start, const std::vector<std::string>& candidates) {
  std::string lines;
  for (const std::string& candidate : candidates) {
    if (candidate.starts_with(start)) lines += candidate + '\n';
  }
  return lines;
}

}  // namespace

std::string complete_command(std::string_view start) {
  if (start.starts_with('-')) return starting_with(start, {"--help", "--version"});
  std::vector<std::string> names;
  for (const Command& command : commands()) names.emplace_back(command.name);
  return starting_with(start, names);
}

std::string complete_flags(std::span<const std::string> words, const std::deque<FlagSpec>& specs) {
  if (words.back().starts_with('-')) {
    std::vector<std::string> names{"--help"};
    for (const FlagSpec& spec : specs) names.push_back(spec.name);
    return starting_with(words.back(), names);
  }
  if (words.size() < 2) return {};
  const auto flag = std::ranges::find(specs, words[words.size() - 2], &FlagSpec::name);
  return flag == specs.end() ? "" : starting_with(words.back(), flag->choices);
}

}  // namespace levin::cli
