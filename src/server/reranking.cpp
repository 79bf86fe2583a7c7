// The routes for rankings: text-embeddings-inference's (TEI's), and Cohere's, which Jina shares.

#include <fmt/core.h>

#include "server/answers.hpp"
#include "server/call_fields.hpp"

namespace levin::server {
namespace {

using namespace schemas;
using tasks::CallOptions;
using tasks::LoadedModel;
using tasks::RankedText;
using tasks::Text;

constexpr const char* kExampleQuery = "Where is my card?";
const std::vector<std::string> kExampleTexts{"Exchange rates change daily.", "A new card takes a week."};

// The work of scoring the query with each text of the field `list_name`.
Work scores_for(const LoadedModel& model, CallOptions call, const Body& body, const char* list_name) {
  constexpr std::size_t kMostQueryBytes = 16'000'000;
  const std::string query = body.text("query");
  std::vector<Text> pairs = body.texts(list_name).texts;
  if (query.size() * pairs.size() > kMostQueryBytes)
    throw Refusal(
        413, fmt::format("the query is read with each text, and that may come to {} bytes", kMostQueryBytes),
        "query");
  for (Text& pair : pairs) pair.second = std::exchange(pair.first, query);
  const tasks::Reranker& reranker = model.reranker();
  call = chosen_options(call, body);
  call.score_function = score_function_in(body, reranker);
  return work_for(&reranker, std::move(pairs), call, body,
                  [&](std::span<const Text> texts, const CallOptions& chosen) {
                    return reranker.score_pairs(texts, chosen);
                  });
}

std::vector<RankedText> ranking_of(std::span<const Text> pairs, std::span<const Output> outputs, int top) {
  std::vector<RankedText> ranking;
  ranking.reserve(pairs.size());
  for (std::int64_t i = 0; i < std::ssize(pairs); ++i)
    ranking.push_back({i, answer_in<tasks::Reranker::Score>(outputs[i]).value, pairs[i].second.value_or("")});
  sort_ranking(ranking, top);
  return ranking;
}

Work tei_rerank(const LoadedModel& model, const CallOptions& call, const Body& body) {
  Work work = scores_for(model, call, body, "texts");
  work.render = [with_text = body.flag("return_text").value_or(false), top = body.count("top_n").value_or(0)](
                    std::span<const Text> pairs, std::span<const Output> outputs) {
    JsonValue results = JsonValue::array();
    for (const RankedText& ranked : ranking_of(pairs, outputs, top)) results.push(to_json(ranked, with_text));
    return results;
  };
  return work;
}

Work cohere_rerank(const LoadedModel& model, const ServiceOptions& options, bool returns_documents,
                   const Body& body) {
  Work work = scores_for(model, options.call, body, "documents");
  work.render = [&reranker = model.reranker(), name = options.model_name,
                 with_text = body.flag("return_documents").value_or(returns_documents),
                 top = body.count("top_n").value_or(0)](std::span<const Text> pairs,
                                                        std::span<const Output> outputs) {
    JsonValue results = JsonValue::array();
    for (const RankedText& ranked : ranking_of(pairs, outputs, top)) {
      JsonValue result =
          JsonValue::object({{"index", ranked.index}, {"relevance_score", JsonValue::score(ranked.score)}});
      if (with_text) result.add("document", JsonValue::object({{"text", ranked.text}}));
      results.push(std::move(result));
    }
    const JsonValue usage = JsonValue::object({{"total_tokens", tokens_read(reranker, pairs, outputs)}});
    return JsonValue::object({{"model", name}, {"results", std::move(results)}, {"usage", usage}});
  };
  return work;
}

Fields ranking_fields() {
  const Fields top{{"top_n", whole(1), "How many of the best to give."},
                   {"top_k", whole(1), "The same as top_n.", false, "top_n"}};
  return joined(joined(top, score_fields()), label_fields());
}

Form tei_form(const LoadedModel& model, const CallOptions& call) {
  const Field return_text{"return_text", flag(), "Whether each result has its text."};
  return {
      .name = "texts",
      .request = hugging_face_request({required("query", string()), required("texts", texts())},
                                      joined({return_text}, ranking_fields())),
      .answer = list(object({required("index", whole()), required("score", number()), {"text", string()}})),
      .example = JsonValue::object({{"query", kExampleQuery}, {"texts", kExampleTexts}}),
      .work = std::bind_front(tei_rerank, std::cref(model), call),
      .claims = [](const Body& body) { return body.has("query") && !body.has("documents"); }};
}

Form cohere_form(const LoadedModel& model, const ServiceOptions& options, bool returns_documents) {
  const Schema document = object({required("text", string())});
  Fields own{required("query", string()),
             required("documents", list(any_of({string(), document}, R"(a string or {"text": "a"})"), 1)),
             model_field(),
             {"return_documents", flag(),
              fmt::format("Whether each result has its text. It is {} by default.", returns_documents)}};
  // A model that reads windows would pass any limit.
  if (!model.own().reads_windows()) {
    own.push_back({"max_tokens_per_doc", whole(model.own().options().sequence_length),
                   "A text is cut only to fit the model, so a lower limit is not followed."});
  }
  const Schema result =
      object({required("index", whole()), required("relevance_score", number()), {"document", document}});
  return {.name = "documents",
          .request = object(joined(joined(own, ranking_fields()), truncation_fields())),
          .answer = object({required("model", string()), required("results", list(result)),
                            required("usage", object({required("total_tokens", whole())}))}),
          .example = JsonValue::object({{"query", kExampleQuery}, {"documents", kExampleTexts}}),
          .work = std::bind_front(cohere_rerank, std::cref(model), options, returns_documents),
          .claims = [](const Body& body) { return body.has("documents"); }};
}

}  // namespace

void add_rerank_routes(Service& service, const ServiceOptions& options) {
  const LoadedModel& model = service.model;
  try {
    tasks::reranking_output(model.own().head(), options.call.label);
  } catch (const InputError& error) {
    if (!options.call.label.empty()) throw;
    for (const char* path : {"/rerank", "/v1/rerank", "/v2/rerank"}) service.reasons[path] = error.what();
    return;
  }
  // Jina returns the documents unless it is told not to, and Cohere's second form has none.
  service.routes["/v1/rerank"] = {cohere_form(model, options, true)};
  service.routes["/v2/rerank"] = {cohere_form(model, options, false)};
  service.routes["/rerank"] = {tei_form(model, options.call), cohere_form(model, options, true)};
  if (!is_cross_encoder(model.own())) return;
  service.model_type = model_type_with_labels("reranker", model.own().head().labels);
  service.sample = R"({"query": "a", "texts": ["b"]})";
  service.routes["/"].push_back(tei_form(model, options.call));
}

}  // namespace levin::server
