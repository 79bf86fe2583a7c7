// The routes for vectors. text-embeddings-inference (TEI) and OpenAI give each a length of 1.

#include <openssl/evp.h>

#include "server/service.hpp"

namespace levin::server {
namespace {

using tasks::CallOptions;
using tasks::Embedder;
using tasks::Text;

const std::vector<float>& vector_in(const Output& output) {
  return answer_in<tasks::TextVector>(output).values;
}

// Of the floats' bytes, which are little-endian wherever Levin runs.
std::string as_base64(const std::vector<float>& vector) {
  const std::size_t bytes = vector.size() * sizeof(float);
  std::string text(4 * ((bytes + 2) / 3), '=');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(vector.data()), static_cast<int>(bytes));
  return text;
}

Work vectors_for(const Embedder& embedder, std::vector<Text> texts, CallOptions call, const Body& body) {
  if (const auto name = body.word("prompt_name")) {
    call.prompt.reset();
    call.prompt_name = name;
  }
  if (const auto normalize = body.flag("normalize")) call.normalize = normalize;
  call.dimensions = body.count("dimensions").value_or(0);
  return work_for(
      &embedder, std::move(texts), call, body,
      [&](std::span<const Text> batch, const CallOptions& chosen) { return embedder(batch, chosen); });
}

Work embed(const Embedder& embedder, const CallOptions& call, const Body& body) {
  Work work = vectors_for(embedder, body.texts("inputs"), call, body);
  work.render = [](std::span<const Text> /*texts*/, std::span<const Output> outputs) {
    JsonValue list = JsonValue::array();
    for (const Output& output : outputs) list.push(vector_in(output));
    return list;
  };
  return work;
}

Work similarity(const Embedder& embedder, const CallOptions& call, const Body& body) {
  const Body inputs = body.object("inputs");
  std::vector<Text> texts = inputs.texts("sentences");
  texts.push_back({inputs.text("source_sentence")});
  Work work = vectors_for(embedder, std::move(texts), call, body.object("parameters"));
  work.render = [&embedder](std::span<const Text> /*texts*/, std::span<const Output> outputs) {
    JsonValue list = JsonValue::array();
    for (const Output& output : outputs.first(outputs.size() - 1))
      list.push(JsonValue::score(embedder.similarity(vector_in(outputs.back()), vector_in(output))));
    return list;
  };
  return work;
}

// With the special ones, and without a prompt's.
std::size_t tokens_in(std::span<const Text> texts, const Embedder& embedder) {
  const Tokenizer& tokenizer = embedder.tokenizer();
  std::size_t tokens = 0;
  for (const Text& text : texts)
    tokens +=
        tokenizer.model_input(tokenizer.encode(text.first), std::nullopt, embedder.options().sequence_length)
            .ids.size();
  return tokens;
}

// Its "model" is never read: clients must send one, and the server has only its own.
Work openai_embeddings(const Embedder& embedder, const ServiceOptions& options, const Body& body) {
  const bool in_base64 = body.choice("encoding_format", {"float", "base64"}) == "base64";
  Work work = vectors_for(embedder, body.texts("input"), options.call, body);
  work.render = [&embedder, in_base64, name = options.model_name](std::span<const Text> texts,
                                                                  std::span<const Output> outputs) {
    JsonValue data = JsonValue::array();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::vector<float>& vector = vector_in(outputs[i]);
      data.push(
          JsonValue::object({{"object", "embedding"},
                             {"index", i},
                             {"embedding", in_base64 ? JsonValue(as_base64(vector)) : JsonValue(vector)}}));
    }
    const std::size_t tokens = tokens_in(texts, embedder);
    return JsonValue::object(
        {{"object", "list"},
         {"data", std::move(data)},
         {"model", name},
         {"usage", JsonValue::object({{"prompt_tokens", tokens}, {"total_tokens", tokens}})}});
  };
  return work;
}

}  // namespace

void add_vector_routes(Service& service, const ServiceOptions& options) {
  const Embedder& embedder = service.model.embedder();
  ServiceOptions normalizing = options;
  normalizing.call.normalize = true;
  auto& routes = service.routes;
  routes["/embed"] = std::bind_front(embed, std::cref(embedder), normalizing.call);
  routes["/similarity"] = std::bind_front(similarity, std::cref(embedder), options.call);
  routes["/embeddings"] = routes["/v1/embeddings"] =
      std::bind_front(openai_embeddings, std::cref(embedder), normalizing);
  // The Inference API gives the model's own vectors.
  routes["/"] = [&embedder, call = options.call](const Body& body) {
    return (body.is_object("inputs") ? similarity : embed)(embedder, call, body);
  };
  service.model_type =
      JsonValue::object({{"embedding", JsonValue::object({{"pooling", embedder.pooling()}})}});
  service.warnings = embedder.warnings(options.call);
}

}  // namespace levin::server
