#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#pragma GCC visibility push(default)

namespace levin {

/// The base of all that Levin throws. The message says what went wrong, where, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A wrong call or bad input: something that the caller can correct.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Work that has no result to give was ended by its stop token.
class Interrupted : public Error {
 public:
  Interrupted() : Error("interrupted") {}
};

/// Is told of what does not stop the work but may spoil its result, in a sentence that says what to change.
using WarningSink = std::function<void(const std::string& warning)>;

}  // namespace levin

#pragma GCC visibility pop
