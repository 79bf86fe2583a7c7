#include "levin/environment.hpp"

#include <cstdlib>
#include <map>
#include <mutex>

#include "core/environment.hpp"
#include "core/fail.hpp"

namespace levin {
namespace {

struct Hold {
  std::string value;
  std::optional<std::string> earlier;
  int holders = 0;
};

struct Registry {
  std::mutex mutex;
  std::map<std::string, Hold> holds;
};

Registry& registry() {
  static Registry instance;
  return instance;
}

std::optional<std::string> read_unlocked(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

}  // namespace

std::optional<std::string> environment_variable(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  return read_unlocked(name);
}

ScopedEnvironment::ScopedEnvironment(std::string name, const std::string& value) : name_(std::move(name)) {
  auto& [mutex, holds] = registry();
  const std::scoped_lock lock(mutex);
  auto hold = holds.find(name_);
  if (hold == holds.end()) {
    auto earlier = read_unlocked(name_);
    if (setenv(name_.c_str(), value.c_str(), 1) != 0)
      refuse("'{}' cannot name an environment variable", name_);
    hold = holds.emplace(name_, Hold{value, std::move(earlier)}).first;
  } else if (hold->second.value != value) {
    refuse("cannot set {} to '{}' while another run in this process holds it at '{}': run them in turn",
           name_, value, hold->second.value);
  }
  ++hold->second.holders;
}

ScopedEnvironment::~ScopedEnvironment() {
  auto& [mutex, holds] = registry();
  const std::scoped_lock lock(mutex);
  const auto hold = holds.find(name_);
  if (--hold->second.holders > 0) return;
  if (const auto& earlier = hold->second.earlier) {
    setenv(name_.c_str(), earlier->c_str(), 1);
  } else {
    unsetenv(name_.c_str());
  }
  holds.erase(hold);
}

// Holding even a value that is there keeps it for this run, if an overlapping one has set it and ends first.
void hold_default(std::list<ScopedEnvironment>& environment, const std::string& name,
                  const std::string& usual) {
  environment.emplace_back(name, environment_variable(name).value_or(usual));
}

void remove_environment_variable(const std::string& name) {
  const std::scoped_lock lock(registry().mutex);
  unsetenv(name.c_str());
}

}  // namespace levin
