#pragma once

#include <span>
#include <string_view>

#include "server/errors.hpp"

namespace levin::server {

/// A method and path that the server knows. The model decides which of those for POST it has, and their
/// fields: see `Service`.
struct Endpoint {
  std::string_view method;
  std::string_view path;
  std::string_view summary;  ///< Without one, `/openapi.json` leaves it out.
  Protocol protocol = Protocol::tei;
  bool needs_key = true;
  std::string_view content_type = "application/json";
};

std::span<const Endpoint> endpoints();

/// Null if there is none.
const Endpoint* find_endpoint(std::string_view method, std::string_view path);

/// Also for a path that no endpoint has.
Protocol protocol_of(std::string_view path);

}  // namespace levin::server
