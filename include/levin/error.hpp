#pragma once

#include <stdexcept>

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

}  // namespace levin

#pragma GCC visibility pop
