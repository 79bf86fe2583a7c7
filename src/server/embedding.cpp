// The routes for vectors. text-embeddings-inference (TEI) and OpenAI give each a length of 1.

#include <openssl/evp.h>

#include "server/call_fields.hpp"
#include "server/service.hpp"

namespace levin::server {
namespace {

using namespace schemas;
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

Work vectors_for(const Embedder& embedder, std::vector<Text> texts, const CallOptions& call,
                 const Body& body) {
  return work_for(
      &embedder, std::move(texts), chosen_options(call, body), body,
      [&](std::span<const Text> batch, const CallOptions& chosen) { return embedder(batch, chosen); });
}

Work embed(const Embedder& embedder, const CallOptions& call, const Body& body) {
  Work work = vectors_for(embedder, body.texts("inputs").texts, call, body);
  work.render = [](std::span<const Text> /*texts*/, std::span<const Output> outputs) {
    JsonValue list = JsonValue::array();
    for (const Output& output : outputs) list.push(vector_in(output));
    return list;
  };
  return work;
}

Work similarity(const Embedder& embedder, const CallOptions& call, const Body& body) {
  const Body inputs = body.object("inputs");
  std::vector<Text> texts = inputs.texts("sentences").texts;
  texts.push_back({inputs.text("source_sentence")});
  Work work = vectors_for(embedder, std::move(texts), call, body);
  work.render = [&embedder](std::span<const Text> /*texts*/, std::span<const Output> outputs) {
    JsonValue list = JsonValue::array();
    for (const Output& output : outputs.first(outputs.size() - 1))
      list.push(JsonValue::score(embedder.similarity(vector_in(outputs.back()), vector_in(output))));
    return list;
  };
  return work;
}

Work openai_embeddings(const Embedder& embedder, const ServiceOptions& options, const Body& body) {
  const bool in_base64 = body.word("encoding_format") == "base64";
  Work work = vectors_for(embedder, body.texts("input").texts, options.call, body);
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
    const std::size_t tokens = tokens_read(embedder, texts, outputs);
    return JsonValue::object(
        {{"object", "list"},
         {"data", std::move(data)},
         {"model", name},
         {"usage", JsonValue::object({{"prompt_tokens", tokens}, {"total_tokens", tokens}})}});
  };
  return work;
}

Form embed_form(const Embedder& embedder, const CallOptions& call) {
  return {.name = "vectors",
          .request = hugging_face_request({required("inputs", texts())},
                                          joined(vector_fields(), {{"encoding_format", choice({"float"})}})),
          .answer = list(list(number())),
          .example = JsonValue::object({{"inputs", std::vector{"a cat", "a dog"}}}),
          .work = std::bind_front(embed, std::cref(embedder), call)};
}

Form similarity_form(const Embedder& embedder, const CallOptions& call) {
  const Schema inputs = object({required("source_sentence", string()), required("sentences", texts())});
  const JsonValue example =
      JsonValue::object({{"source_sentence", "a cat"}, {"sentences", std::vector{"a dog", "a tax form"}}});
  return {.name = "similarities",
          .request = hugging_face_request({required("inputs", inputs)}, vector_fields()),
          .answer = list(number()),
          .example = JsonValue::object({{"inputs", example}}),
          .work = std::bind_front(similarity, std::cref(embedder), call),
          .claims = [](const Body& body) { return body.is_object("inputs"); }};
}

Form openai_form(const Embedder& embedder, const ServiceOptions& options) {
  const Fields own{required("input", texts()),
                   model_field(),
                   {"user", string(), "It is not read."},
                   {"encoding_format", choice({"float", "base64"})}};
  const Schema item = object({required("object", string()), required("index", whole()),
                              required("embedding", any_of({list(number()), string()}))});
  const Schema usage = object({required("prompt_tokens", whole()), required("total_tokens", whole())});
  return {
      .name = "vectors",
      .request = object(joined(joined(own, vector_fields()), truncation_fields())),
      .answer = object({required("object", string()), required("data", list(item)),
                        required("model", string()), required("usage", usage)}),
      .example = JsonValue::object({{"model", options.model_name}, {"input", std::vector{"a cat", "a dog"}}}),
      .work = std::bind_front(openai_embeddings, std::cref(embedder), options)};
}

}  // namespace

void add_vector_routes(Service& service, const ServiceOptions& options) {
  const Embedder& embedder = service.model.embedder();
  ServiceOptions normalizing = options;
  normalizing.call.normalize = true;
  auto& routes = service.routes;
  routes["/embed"] = {embed_form(embedder, normalizing.call)};
  routes["/similarity"] = {similarity_form(embedder, options.call)};
  routes["/embeddings"] = routes["/v1/embeddings"] = {openai_form(embedder, normalizing)};
  // The Inference API gives the model's own vectors.
  routes["/"] = {embed_form(embedder, options.call), similarity_form(embedder, options.call)};
  service.model_type =
      JsonValue::object({{"embedding", JsonValue::object({{"pooling", embedder.pooling()}})}});
  service.warnings = embedder.warnings(options.call);
}

}  // namespace levin::server
