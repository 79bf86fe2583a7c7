#include "server/api.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "levin/version.hpp"
#include "server/compression.hpp"
#include "server/endpoints.hpp"
#include "server/openapi.hpp"
#include "server/page.hpp"

namespace levin::server {
namespace {

constexpr const char* kPagePolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string compact(const JsonValue& value) { return value.text(JsonValue::Style::compact); }

std::string replaced(std::string text, const std::string& part, const std::string& substitute) {
  if (part.empty()) return text;
  for (std::size_t at = text.find(part); at != text.npos; at = text.find(part, at + substitute.size()))
    text.replace(at, part.size(), substitute);
  return text;
}

}  // namespace

Api::Api(Service service, Access access, ApiOptions options)
    : service_(std::move(service)),
      access_(std::move(access)),
      options_(std::move(options)),
      sequence_length_(service_.model.own().options().sequence_length),
      batcher_(options_.batch_size, service_.model.own().reads_windows() ? SIZE_MAX : sequence_length_,
               metrics_) {
  const Work sample = read_request(service_.routes.at("/"), Body(service_.sample, {1, 1}));
  sample.compute(sample.texts, nullptr);
}

std::optional<Response> Api::screen(const Request& request) try {
  access_.expect_known_site(request);
  // A browser first asks whether it may call, and sends no key then.
  if (request.method == "OPTIONS" && access_.is_shared_with(request)) return Response{.status = 204};
  if (const Endpoint* endpoint = find_endpoint(request.method, request.path)) {
    if (endpoint->needs_key) access_.expect_key(request);
    return std::nullopt;
  }
  std::string methods;
  for (const Endpoint& endpoint : endpoints()) {
    if (endpoint.path == request.path) methods.append(methods.empty() ? "" : ", ").append(endpoint.method);
  }
  if (methods.empty()) return refuse(request, 404, "there is no such route; /info lists the model's");
  Response response = refuse(request, 405, "this route takes " + methods);
  response.headers.emplace_back("Allow", methods);
  return response;
} catch (const Refusal& refusal) {
  return error_response(request.path, refusal);
}

Headers Api::common_headers(const Request& request) const { return access_.cors_headers(request); }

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
  Response response{200, content_of(path), std::string(find_endpoint("GET", path)->content_type)};
  if (path == "/") response.headers.emplace_back("Content-Security-Policy", kPagePolicy);
  return response;
}

std::string Api::content_of(const std::string& path) const {
  if (path == "/health") return "";
  if (path == "/info") return compact(info());
  if (path == "/openapi.json") return compact(openapi(service_, options_.model_name, access_.has_key()));
  if (path == "/metrics") return metrics_.text(batcher_.load().texts);
  if (path == "/page.css") return std::string(kPageStyle);
  if (path == "/page.js") return std::string(kPageScript);
  if (path == "/") return std::string(kPageHtml);
  const JsonValue model = JsonValue::object(
      {{"id", options_.model_name}, {"object", "model"}, {"created", 0}, {"owned_by", "levin"}});
  return compact(JsonValue::object({{"object", "list"}, {"data", JsonValue::array().push(model)}}));
}

JsonValue Api::info() const {
  const RunInfo& run = service_.model.own().info();
  const std::map<std::string, std::string> dtypes{
      {"32", "float32"}, {"bf16-mixed", "bfloat16"}, {"bf16-true", "bfloat16"}, {"16-mixed", "float16"}};
  const std::string& revision = service_.model.saved().revision;
  JsonValue routes = JsonValue::array();
  for (const auto& [path, route] : service_.routes) routes.push(path);
  return JsonValue::object(
      {{"model_id", options_.model_name},
       {"served_model_name", options_.model_name},
       {"model_sha", revision.empty() ? JsonValue() : JsonValue(revision)},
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
  if (const auto route = service_.routes.find(request.path); route != service_.routes.end()) {
    const BodyLimits limits{static_cast<std::size_t>(options_.max_client_batch_size),
                            options_.max_text_bytes};
    return read_request(
        route->second,
        Body(decompressed(request.body, request.content_encoding, options_.max_body_bytes), limits));
  }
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
    return error_response(path,
                          Refusal(422, replaced(fault.what(), options_.model_folder, options_.model_name)));
  } catch (const std::exception& failure) {
    if (options_.on_failure) options_.on_failure(failure.what());
    return error_response(path, Refusal(500, "the model failed; the server's log says why"));
  }
}

Response Api::error_response(const std::string& path, const Refusal& refusal) {
  metrics_.count_failure(kind_of(refusal).cause);
  const Protocol protocol = protocol_of(path);
  Response response{error_status(protocol, refusal), compact(error_body(protocol, refusal))};
  if (refusal.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (refusal.status == 429) response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace levin::server
