#pragma once

#include <string>

#pragma GCC visibility push(default)

namespace levin {

/// Sets an environment variable while it lives, then restores the earlier value or its absence.
///
/// Guards for one variable count their holders, so overlapping runs may hold the same value and end in any
/// order. Asking for another value while one is held throws.
class ScopedEnvironment {
 public:
  ScopedEnvironment(std::string name, const std::string& value);
  ~ScopedEnvironment();
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;

 private:
  std::string name_;
};

}  // namespace levin

#pragma GCC visibility pop
