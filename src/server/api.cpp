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

bool holds_key(std::string_view authorization, std::string_view key) {
  constexpr std::string_view kScheme = "Bearer ";
  return authorization.size() == kScheme.size() + key.size() &&
         strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) == 0 &&
         CRYPTO_memcmp(&authorization[kScheme.size()], key.data(), key.size()) == 0;
}

}  // namespace

Api::Api(Service service, ApiOptions options)
    : service_(std::move(service)), options_(std::move(options)), batcher_(options_.batch_size, metrics_) {
  const Job sample = service_.routes.at("/")(Body(service_.sample, 1));
  sample.compute(sample.texts);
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
  const auto ticket = std::make_shared<Ticket>(Ticket{.job = job_for(request)});
  expect_room(ticket->job.texts.size());
  ticket->is_abandoned = [reply] { return reply.is_abandoned(); };
  ticket->on_done = [this, reply, path = request.path](std::shared_ptr<const Ticket> done) {
    reply.send([this, path, done = std::move(done)] { return respond(path, *done); });
  };
  metrics_.count_request(ticket->job.texts.size());
  batcher_.add(ticket);
} catch (...) {
  reply.send([response = error_response(request.path, std::current_exception())] { return response; });
}

Response Api::refuse(const Request& request, int status, const std::string& message) {
  return error_response(request.path, Refusal(status, message));
}

Response Api::get(const std::string& path) const {
  if (path == "/health") return {.content_type = "text/plain"};
  if (path == "/info") return {.body = info()};
  if (path == "/metrics")
    return {200, metrics_.text(batcher_.load().texts), "text/plain; version=0.0.4; charset=utf-8"};
  if (path == "/page.css") return {200, std::string(kPageStyle), "text/css; charset=utf-8"};
  if (path == "/page.js") return {200, std::string(kPageScript), "text/javascript; charset=utf-8"};
  if (path == "/")
    return {
        200, std::string(kPageHtml), "text/html; charset=utf-8", {{"Content-Security-Policy", kPagePolicy}}};
  return {.body = fmt::format(
              R"({{"object":"list","data":[{{"id":{},"object":"model","created":0,"owned_by":"levin"}}]}})",
              json_string(options_.model_name))};
}

std::string Api::info() const {
  std::vector<std::string> routes;
  routes.reserve(service_.routes.size());
  for (const auto& [path, route] : service_.routes) routes.push_back(json_string(path));
  const std::string& precision = service_.info.precision;
  const std::map<std::string, std::string> dtypes{
      {"32", "float32"}, {"bf16-mixed", "bfloat16"}, {"bf16-true", "bfloat16"}, {"16-mixed", "float16"}};
  return fmt::format(
      R"({{"model_id":{0},"served_model_name":{0},"model_sha":null,"model_dtype":"{1}","model_type":{2},)"
      R"("max_concurrent_requests":{3},"max_input_length":{4},"max_batch_tokens":{5},"max_batch_requests":{6},)"
      R"("max_client_batch_size":{7},"auto_truncate":true,"tokenization_workers":1,"version":"{8}","sha":null,)"
      R"("docker_label":null,"task":"{9}","takes_pairs":{10},"routes":{11},"accelerator":"{12}"}})",
      json_string(options_.model_name), dtypes.contains(precision) ? dtypes.at(precision) : precision,
      service_.model_type, options_.max_concurrent_requests, service_.sequence_length,
      std::int64_t{options_.batch_size} * service_.sequence_length, options_.batch_size,
      options_.max_client_batch_size, version(), service_.task, service_.takes_pairs,
      json_list(routes.size(), [&](std::size_t i) { return routes[i]; }),
      to_string(service_.info.accelerator));
}

Job Api::job_for(const Request& request) const {
  if (const auto route = service_.routes.find(request.path); route != service_.routes.end())
    return route->second(Body(request.body, options_.max_client_batch_size));
  if (service_.reasons.contains(request.path)) throw Refusal(424, service_.reasons.at(request.path));
  throw Refusal(424, fmt::format("the model is one for {}, and has no {}; /info lists its routes",
                                 service_.task, request.path));
}

// An empty queue has room for any request, or one might never be taken.
void Api::expect_room(std::size_t texts) const {
  const Batcher::Load load = batcher_.load();
  if (std::cmp_greater_equal(load.jobs, options_.max_concurrent_requests) ||
      load.bytes > options_.max_queued_bytes ||
      (load.jobs > 0 && std::cmp_greater(load.texts + texts, options_.max_queued_texts)))
    throw Refusal(429, "the model is overloaded; try again later");
}

Response Api::respond(const std::string& path, const Ticket& ticket) try {
  if (ticket.error) std::rethrow_exception(ticket.error);
  const std::int64_t truncated = std::ranges::count(ticket.outputs, true, &Output::truncated);
  if (truncated > 0 && !ticket.job.may_truncate) {
    throw Refusal(413, fmt::format(R"(a text is too long for the model's {} tokens, and "truncate" is false)",
                                   service_.sequence_length));
  }
  Response response{.body = ticket.job.render(ticket.job.texts, ticket.outputs)};
  if (truncated > 0) response.headers.emplace_back("X-Truncated-Texts", std::to_string(truncated));
  metrics_.count_success(ticket.job.texts.size(), truncated,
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
  const std::string message = json_string(refusal.what());
  if (path.starts_with("/v1/") || path == "/embeddings") {
    if (response.status == 422) response.status = 400;
    response.body = fmt::format(R"({{"error":{{"message":{},"type":"{}","param":{},"code":"{}"}}}})", message,
                                names.openai_type,
                                refusal.field.empty() ? "null" : json_string(refusal.field), names.cause);
  } else {
    response.body = fmt::format(R"({{"error":{},"error_type":"{}"}})", message, names.tei_type);
  }
  return response;
}

}  // namespace levin::server
