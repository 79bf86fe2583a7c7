#include "server/errors.hpp"

#include <algorithm>
#include <array>

namespace levin::server {
namespace {

using Scope = ErrorKind::Scope;

constexpr auto kErrors = std::to_array<ErrorKind>({
    {400, Scope::any, "malformed", "The request is malformed, or has no text."},
    {401, Scope::any, "invalid_api_key", "The key is missing or wrong."},
    {403, Scope::any, "forbidden", "The request's Host or Origin is another site's."},
    {404, Scope::elsewhere, "not_found", "There is no such route."},
    {405, Scope::elsewhere, "method_not_allowed", "The route takes another method."},
    {408, Scope::any, "timeout", "The request took too long to arrive."},
    {413, Scope::body, "too_large", "The request has too many bytes, texts or tokens."},
    {415, Scope::body, "content_encoding", "The body is compressed, and not with gzip or deflate."},
    {422, Scope::body, "validation", "A field is missing, is wrong, or is not followed."},
    {424, Scope::elsewhere, "model_type", "The model cannot serve this route.", "Backend"},
    {429, Scope::body, "overloaded", "Too much work is waiting.", "Overloaded", "rate_limit_error"},
    {431, Scope::any, "too_large", "The header has too many bytes."},
    {500, Scope::body, "inference", "The model failed.", "Backend", "server_error"},
});

}  // namespace

std::span<const ErrorKind> error_kinds() { return kErrors; }

const ErrorKind& kind_of(const Refusal& refusal) {
  return *std::ranges::find(kErrors, refusal.status, &ErrorKind::status);
}

// OpenAI gives 400 for a field that is missing or wrong.
int error_status(Protocol protocol, const Refusal& refusal) {
  const bool is_bad_field = refusal.status == 422 && !refusal.is_unknown_field;
  return protocol == Protocol::openai && is_bad_field ? 400 : refusal.status;
}

JsonValue error_body(Protocol protocol, const Refusal& refusal) {
  const ErrorKind& kind = kind_of(refusal);
  if (protocol == Protocol::tei)
    return JsonValue::object({{"error", refusal.what()}, {"error_type", kind.tei_type}});
  if (protocol == Protocol::cohere)
    return JsonValue::object({{"message", refusal.what()}, {"detail", refusal.what()}});
  const JsonValue error =
      JsonValue::object({{"message", refusal.what()},
                         {"type", kind.openai_type},
                         {"param", refusal.field.empty() ? JsonValue() : JsonValue(refusal.field)},
                         {"code", kind.cause}});
  return JsonValue::object({{"error", error}});
}

Schema error_schema(Protocol protocol) {
  using namespace schemas;
  if (protocol == Protocol::tei)
    return object({required("error", string()), required("error_type", string())});
  if (protocol == Protocol::cohere)
    return object({required("message", string()), required("detail", string())});
  return object({required(
      "error", object({required("message", string()), required("type", string()),
                       required("param", any_of({string(), null()})), required("code", string())}))});
}

}  // namespace levin::server
