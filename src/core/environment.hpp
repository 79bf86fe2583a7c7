#pragma once

#include <list>
#include <optional>
#include <string>

#include "levin/environment.hpp"

namespace levin {

/// Reads a variable under the lock that `ScopedEnvironment` writes under.
std::optional<std::string> environment_variable(const std::string& name);

/// Holds a variable at the value that it has, or else at `usual`.
void hold_default(std::list<ScopedEnvironment>& environment, const std::string& name,
                  const std::string& usual);

void remove_environment_variable(const std::string& name);

}  // namespace levin
