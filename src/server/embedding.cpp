#include "levin/tasks/embedding.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>

#include <numeric>

#include "server/service.hpp"

namespace levin::server {
namespace {

using tasks::Text;
using tasks::TextVector;
using Embedder = std::shared_ptr<const tasks::Embedder>;

std::string as_numbers(const TextVector& vector) {
  return json_list(vector.values.size(), [&](std::size_t i) { return json_number(vector.values[i]); });
}

// Of the floats' bytes, which are little-endian wherever Levin runs.
std::string as_base64(const TextVector& vector) {
  const std::size_t bytes = vector.values.size() * sizeof(float);
  std::string text(4 * ((bytes + 2) / 3) + 2, '"');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(&text[1]),
                  reinterpret_cast<const unsigned char*>(vector.values.data()), static_cast<int>(bytes));
  text.back() = '"';
  return text;
}

tasks::VectorOptions options_in(const Body& body) {
  return {.prompt_name = body.word("prompt_name"),
          .normalize = body.flag("normalize"),
          .dimensions = body.count("dimensions").value_or(0),
          .truncation_side = body.truncation_side()};
}

Job job_for(const Embedder& embedder, std::vector<Text> texts, const tasks::VectorOptions& options,
            const Body& body) {
  embedder->encode({}, options);  // Wrong options need not wait in the queue.
  const auto number = [](const auto& option) { return option ? static_cast<int>(*option) : -1; };
  return {
      .texts = std::move(texts),
      .kind =
          fmt::format("{} {} {} {}", number(options.normalize), options.dimensions,
                      number(options.truncation_side), options.prompt_name ? ':' + *options.prompt_name : ""),
      .compute = [=](std::span<const Text> batch) { return outputs_of(embedder->encode(batch, options)); },
      .may_truncate = body.flag("truncate").value_or(true)};
}

Job embed(const Embedder& embedder, const Body& body) {
  Job job = job_for(embedder, body.texts("inputs"), options_in(body), body);
  job.render = render_each<TextVector>(true, as_numbers);
  return job;
}

Job similarity(const Embedder& embedder, const Body& body) {
  const Body inputs = body.object("inputs");
  const Body parameters = body.object("parameters");
  std::vector<Text> texts = inputs.texts("sentences");
  texts.push_back({inputs.text("source_sentence")});
  tasks::VectorOptions options = options_in(parameters);
  options.normalize = true;
  Job job = job_for(embedder, std::move(texts), options, parameters);
  job.render = [](std::span<const Text> /*texts*/, std::span<const Output> outputs) {
    const std::vector<float>& source = answer_in<TextVector>(outputs.back()).values;
    return json_list(outputs.size() - 1, [&](std::size_t i) {
      return json_number(std::inner_product(source.begin(), source.end(),
                                            answer_in<TextVector>(outputs[i]).values.begin(), 0.0));
    });
  };
  return job;
}

// With the special ones, and without a prompt's.
std::size_t tokens_in(std::span<const Text> texts, const tasks::Embedder& embedder) {
  const Tokenizer& tokenizer = embedder.tokenizer();
  std::size_t tokens = 0;
  for (const Text& text : texts)
    tokens +=
        tokenizer.model_input(tokenizer.encode(text.first), std::nullopt, embedder.options().sequence_length)
            .ids.size();
  return tokens;
}

// Its "model" is never read: clients must send one, and the server has only its own.
Job openai_embeddings(const Embedder& embedder, const std::string& model_name, const Body& body) {
  const auto show = body.choice("encoding_format", {"float", "base64"}) == "base64" ? as_base64 : as_numbers;
  Job job = job_for(embedder, body.texts("input"), options_in(body), body);
  job.render = [=](std::span<const Text> texts, std::span<const Output> outputs) {
    const std::string data = json_list(outputs.size(), [&](std::size_t i) {
      return fmt::format(R"({{"object":"embedding","index":{},"embedding":{}}})", i,
                         show(answer_in<TextVector>(outputs[i])));
    });
    return fmt::format(
        R"({{"object":"list","data":{0},"model":{1},"usage":{{"prompt_tokens":{2},"total_tokens":{2}}}}})",
        data, json_string(model_name), tokens_in(texts, *embedder));
  };
  return job;
}

}  // namespace

Service embedding_service(const models::SavedModel& model, const ServiceOptions& options) {
  const Embedder embedder =
      std::make_shared<tasks::Embedder>(model, tasks::EmbeddingOptions(), options.inference);
  const auto by_inputs = [=](const Body& body) {
    return (body.is_object("inputs") ? similarity : embed)(embedder, body);
  };
  const auto openai = std::bind_front(openai_embeddings, embedder, options.model_name);
  return {.routes = {{"/", by_inputs},
                     {"/embed", std::bind_front(embed, embedder)},
                     {"/similarity", std::bind_front(similarity, embedder)},
                     {"/embeddings", openai},
                     {"/v1/embeddings", openai}},
          .model_type = fmt::format(R"({{"embedding":{{"pooling":"{}"}}}})", embedder->pooling()),
          .sequence_length = embedder->options().sequence_length,
          .info = embedder->info()};
}

}  // namespace levin::server
