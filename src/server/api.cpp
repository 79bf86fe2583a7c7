#include "server/api.hpp"

#include <fmt/core.h>
#include <openssl/crypto.h>
#include <strings.h>

#include <algorithm>
#include <array>

#include "levin/version.hpp"
#include "server/page.hpp"

namespace levin::server {
namespace {

struct Route {
  std::string_view method;
  std::string_view path;
  bool needs_key = true;
};

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/", false},
    {"GET", "/page.css", false},
    {"GET", "/page.js", false},
    {"GET", "/health", false},
    {"GET", "/metrics", false},
    {"GET", "/info"},
    {"GET", "/v1/models"},
    {"POST", "/"},
    {"POST", "/embed"},
    {"POST", "/similarity"},
    {"POST", "/predict"},
    {"POST", "/rerank"},
    {"POST", "/embeddings"},
    {"POST", "/v1/embeddings"},
});

/// What each API calls an error, and its label in the metrics.
struct ErrorNames {
  int status;
  const char* cause;
  const char* tei_type = "Validation";
  const char* openai_type = "invalid_request_error";
};

constexpr auto kErrors = std::to_array<ErrorNames>({
    {400, "malformed"},
    {401, "invalid_api_key"},
    {404, "not_found"},
    {405, "method_not_allowed"},
    {408, "timeout"},
    {413, "too_large"},
    {422, "validation"},
    {424, "model_type", "Backend"},
    {429, "overloaded", "Overloaded", "rate_limit_error"},
    {431, "too_large"},
    {500, "inference", "Backend", "server_error"},
});

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string compact(const JsonValue& value) { return value.text(JsonValue::Style::compact); }

bool holds_key(std::string_view authorization, std::string_view key) {
  constexpr std::string_view kScheme = "Bearer ";
  return authorization.size() == kScheme.size() + key.size() &&
         strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) == 0 &&
         CRYPTO_memcmp(&authorization[kScheme.size()], key.data(), key.size()) == 0;
}

}  // namespace

Api::Api(Service service, ApiOptions options)
    : service_(std::move(service)),
      options_(std::move(options)),
      sequence_length_(service_.model.own().options().sequence_length),
      batcher_(options_.batch_size, service_.model.own().reads_windows() ? SIZE_MAX : sequence_length_,
               metrics_) {
  const Work sample = service_.routes.at("/")(Body(service_.sample, 1));
  sample.compute(sample.texts, nullptr);
}

std::optional<Response> Api::screen(const Request& request) {
  std::string methods;
  for (const auto& [method, path, needs_key] : kRoutes) {
    if (path != request.path) continue;
    methods.append(methods.empty() ? "" : ", ").append(method);
    if (method != request.method) continue;
    if (!needs_key || options_.api_key.empty() || holds_key(request.authorization, options_.api_key))
      return std::nullopt;
    Response response =
        refuse(request, 401, "the server needs its API key, in the header \"Authorization: Bearer KEY\"");
    response.headers.emplace_back("WWW-Authenticate", "Bearer");
    return response;
  }
  if (methods.empty()) return refuse(request, 404, "there is no such route; /info lists the model's");
  Response response = refuse(request, 405, "this route takes " + methods);
  response.headers.emplace_back("Allow", methods);
  return response;
}

void Api::answer(const Request& request, const Reply& reply) try {
  if (request.method == "GET") return reply.send([this, path = request.path] { return get(path); });
  expect_room(1);
  const auto ticket = std::make_shared<Ticket>(Ticket{.work = work_for(request)});
  expect_room(ticket->work.texts.size());
  ticket->is_abandoned = [reply] { return reply.is_abandoned(); };
  ticket->on_done = [this, reply, path = request.path](std::shared_ptr<const Ticket> done) {
    reply.send([this, path, done = std::move(done)] { return respond(path, *done); });
  };
  metrics_.count_request(ticket->work.texts.size());
  batcher_.add(ticket);
} catch (...) {
  reply.send([response = error_response(request.path, std::current_exception())] { return response; });
}

Response Api::refuse(const Request& request, int status, const std::string& message) {
  return error_response(request.path, Refusal(status, message));
}

Response Api::get(const std::string& path) const {
  if (path == "/health") return {.content_type = "text/plain"};
  if (path == "/info") return {.body = compact(info())};
  if (path == "/metrics")
    return {200, metrics_.text(batcher_.load().texts), "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/page.css") return {200, std::string(kPageStyle), "text/css; charset=utf-8"};
  if (path == "/page.js") return {200, std::string(kPageScript), "text/javascript; charset=utf-8"};
  if (path == "/")
    return {
        200, std::string(kPageHtml), "text/html; charset=utf-8", {{"Content-Security-Policy", kPagePolicy}}};
  const JsonValue model = JsonValue::object(
      {{"id", options_.model_name}, {"object", "model"}, {"created", 0}, {"owned_by", "levin"}});
  return {.body = compact(JsonValue::object({{"object", "list"}, {"data", JsonValue::array().push(model)}}))};
}

JsonValue Api::info() const {
  const RunInfo& run = service_.model.own().info();
  const std::map<std::string, std::string> dtypes{
      {"32", "float32"}, {"bf16-mixed", "bfloat16"}, {"bf16-true", "bfloat16"}, {"16-mixed", "float16"}};
  JsonValue routes = JsonValue::array();
  for (const auto& [path, route] : service_.routes) routes.push(path);
  return JsonValue::object(
      {{"model_id", options_.model_name},
       {"served_model_name", options_.model_name},
       {"model_sha", {}},
       {"model_dtype", dtypes.contains(run.precision) ? dtypes.at(run.precision) : run.precision},
       {"model_type", service_.model_type},
       {"max_concurrent_requests", options_.max_concurrent_requests},
       {"max_input_length", sequence_length_},
       {"max_batch_tokens", std::int64_t{options_.batch_size} * sequence_length_},
       {"max_batch_requests", options_.batch_size},
       {"max_client_batch_size", options_.max_client_batch_size},
       {"auto_truncate", true},
       {"tokenization_workers", 1},
       {"version", version()},
       {"sha", {}},
       {"docker_label", {}},
       {"task", service_.model.task()},
       {"takes_pairs", service_.takes_pairs},
       {"routes", routes},
       {"accelerator", to_string(run.accelerator)}});
}

Work Api::work_for(const Request& request) const {
  if (const auto route = service_.routes.find(request.path); route != service_.routes.end())
    return route->second(Body(request.body, options_.max_client_batch_size));
  if (service_.reasons.contains(request.path)) throw Refusal(424, service_.reasons.at(request.path));
  throw Refusal(424, fmt::format("the model is one for {}, and has no {}; /info lists its routes",
                                 service_.model.task(), request.path));
}

// An empty queue has room for any request, or one might never be taken.
void Api::expect_room(std::size_t texts) const {
  const Batcher::Load load = batcher_.load();
  if (std::cmp_greater_equal(load.requests, options_.max_concurrent_requests) ||
      load.bytes > options_.max_queued_bytes ||
      (load.requests > 0 && std::cmp_greater(load.texts + texts, options_.max_queued_texts)))
    throw Refusal(429, "the model is overloaded; try again later");
}

Response Api::respond(const std::string& path, const Ticket& ticket) try {
  if (ticket.error) std::rethrow_exception(ticket.error);
  const std::int64_t truncated = std::ranges::count(ticket.outputs, true, &Output::truncated);
  if (truncated > 0 && !ticket.work.may_truncate) {
    throw Refusal(413, fmt::format(R"(a text is too long for the model's {} tokens, and "truncate" is false)",
                                   sequence_length_));
  }
  Response response{.body = compact(ticket.work.render(ticket.work.texts, ticket.outputs))};
  if (truncated > 0) response.headers.emplace_back("X-Truncated-Texts", std::to_string(truncated));
  metrics_.count_success(ticket.work.texts.size(), truncated,
                         std::chrono::steady_clock::now() - ticket.arrived);
  return response;
} catch (...) {
  return error_response(path, std::current_exception());
}

Response Api::error_response(const std::string& path, const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    return error_response(path, refusal);
  } catch (const InputError& fault) {
    return error_response(path, Refusal(422, fault.what()));
  } catch (const std::exception& failure) {
    if (options_.on_failure) options_.on_failure(failure.what());
    return error_response(path, Refusal(500, "the model failed; the server's log says why"));
  }
}

Response Api::error_response(const std::string& path, const Refusal& refusal) {
  const ErrorNames& names = *std::ranges::find(kErrors, refusal.status, &ErrorNames::status);
  metrics_.count_failure(names.cause);
  Response response{.status = refusal.status};
  if (refusal.status == 429) response.headers.emplace_back("Retry-After", "1");
  if (path.starts_with("/v1/") || path == "/embeddings") {
    if (response.status == 422) response.status = 400;
    const JsonValue error =
        JsonValue::object({{"message", refusal.what()},
                           {"type", names.openai_type},
                           {"param", refusal.field.empty() ? JsonValue() : JsonValue(refusal.field)},
                           {"code", names.cause}});
    response.body = compact(JsonValue::object({{"error", error}}));
  } else {
    response.body = compact(JsonValue::object({{"error", refusal.what()}, {"error_type", names.tei_type}}));
  }
  return response;
}

}  // namespace levin::server
