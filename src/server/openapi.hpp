#pragma once

#include <string>

#include "server/service.hpp"

namespace levin::server {

/// An OpenAPI 3.1 description of the routes that this model has.
JsonValue openapi(const Service& service, const std::string& model_name, bool has_key);

}  // namespace levin::server
