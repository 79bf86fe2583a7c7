#include "train/files/differences.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "core/checksum.hpp"

namespace levin::train {
namespace {

// Writes each word that is a number in one way. Long ones are left, since a hash may look like a number.
std::string with_numbers_respelled(std::string_view text) {
  constexpr std::string_view kSeparators = " ,;:=()[]{}";
  constexpr std::size_t kExactDigits = 15;
  std::string result;
  while (!text.empty()) {
    const std::string_view word = text.substr(0, std::max<std::size_t>(text.find_first_of(kSeparators), 1));
    text.remove_prefix(word.size());
    double value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    const bool is_number = error == std::errc() && end == word.data() + word.size();
    const bool is_exact = word.size() <= kExactDigits || word.find('.') != std::string_view::npos;
    result += is_number && is_exact ? fmt::format("{}", value) : std::string(word);
  }
  return result;
}

std::vector<std::string> compare(const Settings& then, const Settings& now,
                                 const std::map<std::string, std::string>& names = {}) {
  std::vector<std::string> lines;
  for (const auto& [key, before, after] : changes(then, now))
    lines.push_back(
        fmt::format("{} was {}; now it is {}", names.contains(key) ? names.at(key) : key, before, after));
  return lines;
}

}  // namespace

std::vector<Change> changes(const Settings& then, const Settings& now) {
  const auto value_in = [](const Settings& settings, const std::string& name) {
    const auto setting = settings.find(name);
    return setting == settings.end() ? "not set" : setting_text(setting->second);
  };
  Settings all = then;
  all.insert(now.begin(), now.end());
  std::vector<Change> found;
  for (const auto& [name, ignored] : all) {
    Change change{name, value_in(then, name), value_in(now, name)};
    if (with_numbers_respelled(change.before) != with_numbers_respelled(change.after))
      found.push_back(std::move(change));
  }
  return found;
}

std::string describe(std::span<const ParameterInfo> parameters) {
  std::int64_t values = 0;
  std::int64_t trained = 0;
  std::uint64_t hash = 0;  // A sum, as the order in which parameters are made does not matter.
  for (const ParameterInfo& parameter : parameters) {
    values += element_count(parameter.shape);
    if (parameter.trained) trained += element_count(parameter.shape);
    hash += checksum(fmt::format("{} {} {}", parameter.name, to_string(parameter.shape), parameter.trained));
  }
  return fmt::format("{} values, {} of them trained, hash of names and shapes {}", values, trained,
                     to_hex(hash));
}

std::vector<std::string> differences(const RunDescription& then, const RunDescription& now) {
  // The application's names are those that its user knows, and the Trainer's would mostly repeat them.
  auto lines = compare(now.application.completed(then.application.fixed), now.application.fixed,
                       now.application.names);
  if (lines.empty()) lines = compare(then.fixed, now.fixed);
  if (lines.empty() && !now.parameters.empty()) {
    lines = compare({{"the model", then.parameters}, {"precision", then.info.precision}},
                    {{"the model", now.parameters}, {"precision", now.info.precision}});
  }
  return lines;
}

}  // namespace levin::train

levin::Settings levin::RunRecord::completed(Settings stored) const {
  for (const auto& setting : assumed) {
    if (fixed.contains(setting.first)) stored.insert(setting);
  }
  return stored;
}
