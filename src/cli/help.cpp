#include "cli/help.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <sstream>
#include <utility>

namespace levin::cli {
namespace {

constexpr std::size_t kLineWidth = 100;

// A term, and its text wrapped in a column that starts at `column`.
std::string entry(std::string_view term, const std::string& text, std::size_t column) {
  std::string done;
  std::string line = fmt::format("  {} ", term);
  const auto break_line = [&] { done += std::exchange(line, "") + '\n'; };
  if (line.size() >= column) {
    line.pop_back();
    break_line();
  }
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + word.size() >= kLineWidth) break_line();
    line.resize(std::max(column, line.size() + 1), ' ');
    line += word;
  }
  return done + line + '\n';
}

std::string usage_of(const FlagSpec& spec) {
  const char* more = spec.kind == FlagSpec::Kind::list ? "..." : "";
  if (spec.positional() || spec.kind == FlagSpec::Kind::toggle) return spec.name + more;
  return spec.name + ' ' + (spec.choices.empty() ? spec.placeholder : join(spec.choices, "|")) + more;
}

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t replaced = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replaced, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string program_help() {
  std::string text =
      "Levin trains a model on your texts and puts it to work, on a TPU, a GPU or the CPU.\n\n"
      "  levin finetune --train reviews.csv --output runs/reviews\n"
      "  levin predict --model runs/reviews --input new.csv\n\n"
      "Usage: levin COMMAND [FLAGS]\n";
  for (const CommandGroup& group : command_groups()) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Command& command : group.commands)
      text += entry(command.name, std::string(command.summary), 14);
  }
  return text +
         "\n`levin COMMAND --help` gives its flags and an example. `levin --version` gives the version.\n";
}

std::string command_help(const Command& command, const std::deque<FlagSpec>& specs,
                         const std::vector<std::string>& leading) {
  std::string text = fmt::format("levin {0}: {1}\n\nUsage: levin {0}", command.name, command.summary);
  for (const auto& spec : specs) {
    if (spec.required) text += ' ' + usage_of(spec);
  }
  text += " [FLAGS]\n\nExample:\n";
  std::istringstream example{std::string(command.example)};
  for (std::string line; std::getline(example, line);) text += "  " + line + '\n';

  std::vector<std::pair<std::string, std::string>> sections;  // Each title, with its entries.
  const auto list = [&](const std::string& title, const FlagSpec& spec) {
    auto section = std::ranges::find(sections, title, &std::pair<std::string, std::string>::first);
    if (section == sections.end()) section = sections.emplace(section, title, "");
    const std::string note = spec.shown_default.empty() ? "" : " (default: " + spec.shown_default + ")";
    section->second += entry(usage_of(spec), spec.help + note, 30);
  };
  for (const std::string& name : leading)
    list("Main flags", *std::ranges::find(specs, name, &FlagSpec::name));
  for (const auto& spec : specs) {
    if (std::ranges::count(leading, spec.name) == 0) list(spec.section, spec);
  }
  for (const auto& [title, entries] : sections) text += fmt::format("\n{}:\n{}", title, entries);
  return text;
}

std::optional<std::string_view> closest(std::string_view word, const std::vector<std::string_view>& names) {
  std::optional<std::string_view> best;
  std::size_t least = word.size() > 4 ? 3 : 2;
  for (const auto name : names) {
    const bool abbreviated = word.size() > 4 && name.starts_with(word);
    const std::size_t distance = abbreviated ? 1 : edit_distance(word, name);
    if (distance >= least || name == word) continue;
    least = distance;
    best = name;
  }
  return best;
}

std::string join(const std::vector<std::string>& words, std::string_view separator) {
  std::string text;
  for (const auto& word : words) text.append(&word == words.data() ? "" : separator).append(word);
  return text;
}

}  // namespace levin::cli
