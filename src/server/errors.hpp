#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "server/refusal.hpp"
#include "server/schema.hpp"

/// The statuses that a request can get, and how each API words them.
namespace levin::server {

/// The API whose form an error has. Cohere's errors also suit Jina's clients.
enum class Protocol : std::uint8_t { tei, openai, cohere };

struct ErrorKind {
  /// Which requests can get it: any, those with a body, or those for what the server does not offer.
  enum class Scope : std::uint8_t { any, body, elsewhere };

  int status;
  Scope scope;
  const char* cause;  ///< Its label in the metrics, and OpenAI's code.
  const char* about;
  const char* tei_type = "Validation";
  const char* openai_type = "invalid_request_error";
};

std::span<const ErrorKind> error_kinds();
const ErrorKind& kind_of(const Refusal& refusal);

int error_status(Protocol protocol, const Refusal& refusal);
JsonValue error_body(Protocol protocol, const Refusal& refusal);
Schema error_schema(Protocol protocol);

}  // namespace levin::server
