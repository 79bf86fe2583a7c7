#include "server/endpoints.hpp"

#include <array>

namespace levin::server {
namespace {

constexpr Endpoint without_key(std::string_view path, std::string_view summary,
                               std::string_view content_type) {
  return {"GET", path, summary, Protocol::tei, false, content_type};
}

constexpr auto kEndpoints = std::to_array<Endpoint>({
    without_key("/", "A page for trying the model", "text/html; charset=utf-8"),
    without_key("/page.css", "", "text/css; charset=utf-8"),
    without_key("/page.js", "", "text/javascript; charset=utf-8"),
    without_key("/health", "Status 200 while the server runs", "text/plain"),
    without_key("/metrics", "Counts and times, for Prometheus", "text/plain; version=0.0.4; charset=utf-8"),
    {"GET", "/info", "The model, its routes and the server's limits"},
    {"GET", "/openapi.json", "This description"},
    {"GET", "/v1/models", "The model's name, as OpenAI lists it", Protocol::openai},
    {"POST", "/", "The model's own job, as Hugging Face's Inference API has it"},
    {"POST", "/embed", "A vector for each text"},
    {"POST", "/similarity", "How alike a text is to each of some others"},
    {"POST", "/predict", "The model's answer to each text"},
    {"POST", "/rerank", "Texts, ranked by how well they fit a query"},
    {"POST", "/tokenize", "The tokens of each text"},
    {"POST", "/embeddings", "The same as /v1/embeddings", Protocol::openai},
    {"POST", "/v1/embeddings", "Vectors, in OpenAI's form", Protocol::openai},
    {"POST", "/v1/rerank", "A ranking, in Jina's form and Cohere's first", Protocol::cohere},
    {"POST", "/v2/rerank", "A ranking, in Cohere's second form", Protocol::cohere},
});

}  // namespace

std::span<const Endpoint> endpoints() { return kEndpoints; }

const Endpoint* find_endpoint(std::string_view method, std::string_view path) {
  for (const Endpoint& endpoint : kEndpoints) {
    if (endpoint.method == method && endpoint.path == path) return &endpoint;
  }
  return nullptr;
}

Protocol protocol_of(std::string_view path) {
  for (const Endpoint& endpoint : kEndpoints) {
    if (endpoint.path == path) return endpoint.protocol;
  }
  return path.starts_with("/v1/") ? Protocol::openai : Protocol::tei;
}

}  // namespace levin::server
