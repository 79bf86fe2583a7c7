#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace levin::server {

/// A request that gets an error in place of an answer. No message quotes a user's text.
struct Refusal : std::runtime_error {
  Refusal(int status, const std::string& message, std::string field = {})
      : std::runtime_error(message), status(status), field(std::move(field)) {}

  int status;
  std::string field;
  bool is_unknown_field = false;
};

}  // namespace levin::server
