#include "cli/option_names.hpp"

#include <map>
#include <mutex>
#include <optional>

#include "levin/tasks/options.hpp"

namespace levin::cli {
namespace {

struct Names {
  std::mutex mutex;  // Python's threads may each load a model.
  std::map<std::string, std::string> flags = tasks::flags_by_member();
};

Names& names() {
  static Names all;
  return all;
}

// "update.accumulate" may be known as "accumulate".
std::optional<std::string> flag_named(std::string_view member) {
  const std::scoped_lock lock(names().mutex);
  for (const std::string_view name : {member, member.substr(member.rfind('.') + 1)}) {
    if (const auto found = names().flags.find(std::string(name)); found != names().flags.end())
      return found->second;
  }
  return std::nullopt;
}

std::optional<std::string> flag_for(std::string_view option) {
  constexpr std::string_view kEquals = " = ";
  const std::size_t equals = option.find(kEquals);
  if (equals == std::string_view::npos) return flag_named(option);
  const std::string_view value = option.substr(equals + kEquals.size());
  std::optional<std::string> flag = flag_named(option.substr(0, equals));
  if (flag && value != "true") return *flag + ' ' + std::string(value);
  return flag ? flag : flag_named(option);
}

}  // namespace

void name_option(const std::string& member, const std::string& flag) {
  const std::scoped_lock lock(names().mutex);
  names().flags[member] = flag;
}

std::string with_flags(std::string_view message) {
  std::string result;
  while (true) {
    const std::size_t open = message.find('`');
    const std::size_t close = message.find('`', open + 1);
    if (open == std::string_view::npos || close == std::string_view::npos) return result.append(message);
    // A backtick that opens no option may be a user's, and the next may open one.
    const auto flag = flag_for(message.substr(open + 1, close - open - 1));
    result.append(message.substr(0, open)).append(flag.value_or("`"));
    message.remove_prefix((flag ? close : open) + 1);
  }
}

std::vector<std::string> with_flags(std::vector<std::string> messages) {
  for (std::string& message : messages) message = with_flags(message);
  return messages;
}

}  // namespace levin::cli
