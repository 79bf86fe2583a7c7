#include "server/openapi.hpp"

#include <cctype>

#include "levin/version.hpp"
#include "server/endpoints.hpp"

namespace levin::server {
namespace {

const std::map<Protocol, std::string> kErrorNames{
    {Protocol::tei, "Error"}, {Protocol::openai, "OpenAIError"}, {Protocol::cohere, "CohereError"}};

JsonValue with_member(const std::string& name, JsonValue value) {
  return JsonValue::object({{name, std::move(value)}});
}

JsonValue response(std::string_view about, std::string_view content_type, JsonValue schema) {
  const std::string media_type(content_type.substr(0, content_type.find(';')));
  return JsonValue::object({{"description", about},
                            {"content", with_member(media_type, with_member("schema", std::move(schema)))}});
}

// Such as "post_v1_embeddings". Generated clients name their methods by it.
std::string operation_id(const Endpoint& endpoint) {
  std::string id = std::string(endpoint.method).append(endpoint.path == "/" ? "/root" : endpoint.path);
  for (char& letter : id) letter = std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
  return id;
}

JsonValue responses(const Endpoint& endpoint, const Schema& answer, bool needs_key) {
  JsonValue all =
      with_member("200", response(endpoint.summary, endpoint.content_type, answer_json_schema(answer)));
  const JsonValue error = with_member("$ref", "#/components/schemas/" + kErrorNames.at(endpoint.protocol));
  for (const ErrorKind& kind : error_kinds()) {
    const bool is_in_scope = kind.scope == ErrorKind::Scope::any ||
                             (kind.scope == ErrorKind::Scope::body && endpoint.method == "POST");
    if (is_in_scope && (kind.status != 401 || needs_key))
      all.add(std::to_string(kind.status), response(kind.about, "application/json", error));
  }
  return all;
}

// `route` is null for GET.
JsonValue operation(const Endpoint& endpoint, const Route* route, bool needs_key) {
  JsonValue operation =
      JsonValue::object({{"operationId", operation_id(endpoint)}, {"summary", endpoint.summary}});
  if (needs_key) operation.add("security", JsonValue::array().push(with_member("key", JsonValue::array())));
  if (route == nullptr) {
    const Schema answer = endpoint.content_type == "application/json" ? schemas::object() : schemas::string();
    return operation.add("responses", responses(endpoint, answer, needs_key));
  }
  std::vector<Schema> requests;
  std::vector<Schema> answers;
  JsonValue examples = JsonValue::object();
  for (const Form& form : *route) {
    if (!form.is_listed) continue;
    requests.push_back(form.request);
    answers.push_back(form.answer);
    examples.add(form.name, with_member("value", form.example));
  }
  const JsonValue body =
      JsonValue::object({{"schema", request_json_schema(schemas::any_of(requests))}, {"examples", examples}});
  operation.add("requestBody",
                JsonValue::object({{"required", true}, {"content", with_member("application/json", body)}}));
  return operation.add("responses", responses(endpoint, schemas::any_of(answers), needs_key));
}

}  // namespace

JsonValue openapi(const Service& service, const std::string& model_name, bool has_key) {
  std::map<std::string, std::map<std::string, JsonValue>> paths;
  for (const Endpoint& endpoint : endpoints()) {
    const std::string path(endpoint.path);
    const bool is_post = endpoint.method == "POST";
    if (endpoint.summary.empty() || (is_post && !service.routes.contains(path))) continue;
    paths[path][is_post ? "post" : "get"] =
        operation(endpoint, is_post ? &service.routes.at(path) : nullptr, has_key && endpoint.needs_key);
  }
  JsonValue errors = JsonValue::object();
  for (const auto& [protocol, name] : kErrorNames)
    errors.add(name, answer_json_schema(error_schema(protocol)));
  JsonValue components = with_member("schemas", errors);
  if (has_key) {
    components.add("securitySchemes",
                   with_member("key", JsonValue::object({{"type", "http"}, {"scheme", "bearer"}})));
  }
  const JsonValue info =
      JsonValue::object({{"title", model_name},
                         {"description", "A model for " + service.model.task() + ", served by Levin."},
                         {"version", version()}});
  return JsonValue::object(
      {{"openapi", "3.1.0"}, {"info", info}, {"paths", paths}, {"components", components}});
}

}  // namespace levin::server
