// The routes for a job's answers. A job gives what `levin predict` prints, unless text-embeddings-inference
// (TEI) or the Inference API has a form of its own for it.

#include <fmt/core.h>

#include <algorithm>

#include "server/service.hpp"

namespace levin::server {
namespace {

using tasks::CallOptions;
using tasks::LoadedModel;
using tasks::Text;

/// Turns a job's answer to a text into a protocol's.
using Form = std::function<JsonValue(const Text& text, const JsonValue& answer)>;

bool gives_scores(const std::string& job) {
  return job == "classification" || job == "regression" || job == "multi-label";
}

bool is_cross_encoder(const tasks::TextModel& model) {
  const models::HeadInfo& head = model.head();
  return head.labels.size() == 1 && head.problem_type != "regression";
}

// TEI gives the sigmoid of a cross-encoder's output, whatever its folder says.
std::optional<tasks::ScoreFunction> score_function_in(const Body& body, const tasks::TextModel& model) {
  const auto named = body.object("parameters").choice("function_to_apply", {"sigmoid", "softmax", "none"});
  if (named == "none" || body.flag("raw_scores") == true) return tasks::ScoreFunction::none;
  if (named == "softmax") return tasks::ScoreFunction::softmax;
  if (named == "sigmoid" || is_cross_encoder(model)) return tasks::ScoreFunction::sigmoid;
  return std::nullopt;
}

// TEI's list of labels with their scores.
Form score_list(const std::string& job, const std::string& first_label) {
  return [=](const Text& /*text*/, const JsonValue& answer) {
    const bool is_value = answer.members().front().first == "value";
    const JsonValue scores =
        is_value ? JsonValue::object({{first_label, answer.at("value")}}) : answer.at("scores");
    JsonValue list = JsonValue::array();
    for (const auto& [label, score] : scores.members()) {
      JsonValue item = JsonValue::object({{"score", score}, {"label", label}});
      if (job == "multi-label")
        item.add("selected", std::ranges::count(answer.at("labels").items(), label, &JsonValue::string) > 0);
      list.push(std::move(item));
    }
    return list;
  };
}

JsonValue entity_groups(const Text& /*text*/, const JsonValue& answer) {
  JsonValue list = JsonValue::array();
  for (const JsonValue& entity : answer.at("entities").items()) {
    list.push(JsonValue::object({{"entity_group", entity.at("label")},
                                 {"word", entity.at("text")},
                                 {"start", entity.at("start")},
                                 {"end", entity.at("end")},
                                 {"score", entity.at("score")}}));
  }
  return list;
}

// The Inference API repeats the text for each guess, and huggingface_hub reads only one mask's.
Form filled_texts(const std::string& mask) {
  return [=](const Text& text, const JsonValue& answer) {
    const JsonValue::Items& masks = answer.at("masks").items();
    if (masks.size() > 1) throw Refusal(422, "this route fills one mask; /predict fills several", "inputs");
    JsonValue list = JsonValue::array();
    for (const JsonValue& guess : masks.front().items()) {
      const std::string& token = guess.at("token").string();
      std::string filled = text.first;
      const std::size_t at = filled.find(mask);
      const bool has_two_spaces = token.starts_with(' ') && at > 0 && filled[at - 1] == ' ';
      filled.replace(at, mask.size(), token, has_two_spaces ? 1 : 0);
      list.push(JsonValue::object({{"score", guess.at("score")},
                                   {"token", guess.at("id")},
                                   {"token_str", token},
                                   {"sequence", filled}}));
    }
    return list;
  };
}

void expect_texts(const Body::Sequences& inputs, std::size_t in_a_row) {
  for (const Text& text : inputs.texts) {
    if (in_a_row == 1 && text.second)
      throw Refusal(422,
                    R"(the model takes single texts, and ["a", "b"] is a pair; a batch is [["a"], ["b"]])",
                    "inputs");
    if (in_a_row == 2 && !text.second)
      throw Refusal(422, R"(the model takes pairs, such as ["a", "b"], or a question and then its context)",
                    "inputs");
  }
}

Work answer(const LoadedModel& model, CallOptions call, Body::Sequences inputs, const Body& body,
            Form form = {}) {
  constexpr int kMostGuesses = 100;
  const tasks::Pipeline& pipeline = model.pipeline(call.job);
  expect_texts(inputs, pipeline.texts_in_a_row());
  call.top = body.count("top").value_or(body.object("parameters").count("top_k").value_or(0));
  if (const auto allows = body.flag("allow_no_answer")) call.allow_no_answer = allows;
  if (call.job == "fill-mask" && call.top > kMostGuesses)
    throw Refusal(422, fmt::format(R"("top_k" may be {} at most)", kMostGuesses), "top_k");
  if (gives_scores(call.job)) {
    const std::vector<std::string>& labels = pipeline.model().head().labels;
    if (call.top == 0) call.top = static_cast<int>(labels.size());  // TEI has the best first.
    if (labels.size() == 1) call.top = 0;
    call.score_function = score_function_in(body, pipeline.model());
    form = score_list(call.job, labels.front());
  }
  Work work = work_for(
      &pipeline, std::move(inputs.texts), call, body,
      [&](std::span<const Text> texts, const CallOptions& chosen) { return pipeline.answer(texts, chosen); });
  work.render = [form, is_batch = inputs.is_batch](std::span<const Text> texts,
                                                   std::span<const Output> outputs) {
    JsonValue::Items items;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const JsonValue& value = answer_in<tasks::JobAnswer>(outputs[i]).value;
      items.push_back(form ? form(texts[i], value) : value);
    }
    return is_batch ? JsonValue::array(std::move(items)) : std::move(items.front());
  };
  return work;
}

Body::Sequences tei_inputs(const Body& body) {
  if (!body.is_object("inputs")) return body.sequences("inputs");
  const Body inputs = body.object("inputs");
  return {{{inputs.text("question"), inputs.text("context")}}};
}

Work predict(const LoadedModel& model, CallOptions call, const Body& body) {
  call.job = body.word("job").value_or(model.task());
  return answer(model, call, tei_inputs(body), body);
}

// The Inference API takes a list as a batch, and a pair as an object. Scores come as a batch in any case.
Work inference_api(const LoadedModel& model, CallOptions call, const Body& body) {
  call.job = model.task();
  if (call.job == "tagging")
    return answer(model, call, {body.texts("inputs"), !body.is_text("inputs")}, body, entity_groups);
  if (!gives_scores(call.job)) return answer(model, call, tei_inputs(body), body);
  if (!body.is_object("inputs")) return answer(model, call, {body.texts("inputs"), true}, body);
  const Body pair = body.object("inputs");
  return answer(model, call, {{{pair.text("text"), pair.text("text_pair")}}, true}, body);
}

// A text with a mask gets guesses, and any other input gets what `otherwise` gives.
Work fill_mask_or(const LoadedModel& model, const std::function<Work(const Body&)>& otherwise,
                  const Body& body) {
  constexpr std::size_t kMostBytes = 100'000;
  const Tokenizer& tokenizer = model.saved().tokenizer;
  const std::string text = body.is_text("inputs") ? body.text("inputs") : "";
  const std::string own =
      tokenizer.special().mask < 0 ? "[MASK]" : tokenizer.vocabulary().token(tokenizer.special().mask);
  for (const std::string& mask : {std::string("[MASK]"), own}) {
    if (text.find(mask) == std::string::npos) continue;
    if (text.size() > kMostBytes)
      throw Refusal(413, fmt::format("a text with a mask may have {} bytes", kMostBytes), "inputs");
    return answer(model, {.job = model.task()}, {{{text}}}, body, filled_texts(mask));
  }
  return otherwise(body);
}

Work rerank(const LoadedModel& model, CallOptions call, const Body& body) {
  constexpr std::size_t kMostQueryBytes = 16'000'000;
  const std::string query = body.text("query");
  std::vector<Text> pairs = body.texts("texts");
  if (query.size() * pairs.size() > kMostQueryBytes)
    throw Refusal(
        413, fmt::format("the query is read with each text, and that may come to {} bytes", kMostQueryBytes),
        "query");
  for (Text& pair : pairs) pair.second = std::exchange(pair.first, query);
  const tasks::Reranker& reranker = model.reranker();
  call.score_function = score_function_in(body, reranker);
  Work work = work_for(&reranker, std::move(pairs), call, body,
                       [&](std::span<const Text> texts, const CallOptions& chosen) {
                         return reranker.score_pairs(texts, chosen);
                       });
  work.render = [with_text = body.flag("return_text").value_or(false)](std::span<const Text> texts,
                                                                       std::span<const Output> outputs) {
    std::vector<tasks::RankedText> ranking;
    ranking.reserve(texts.size());
    for (std::int64_t i = 0; i < std::ssize(texts); ++i)
      ranking.push_back(
          {i, answer_in<tasks::Reranker::Score>(outputs[i]).value, texts[i].second.value_or("")});
    sort_ranking(ranking, 0);
    JsonValue list = JsonValue::array();
    for (const tasks::RankedText& ranked : ranking) list.push(to_json(ranked, with_text));
    return list;
  };
  return work;
}

JsonValue model_type_with_labels(const char* kind, const std::vector<std::string>& labels) {
  JsonValue::Members by_id;
  JsonValue::Members by_label;
  for (std::size_t id = 0; id < labels.size(); ++id) {
    by_id.emplace_back(std::to_string(id), labels[id]);
    by_label.emplace_back(labels[id], id);
  }
  return JsonValue::object({{kind, JsonValue::object({{"id2label", JsonValue::object(by_id)},
                                                      {"label2id", JsonValue::object(by_label)}})}});
}

void add_rerank_route(Service& service, const CallOptions& call) {
  const tasks::TextModel& own = service.model.own();
  try {
    tasks::reranking_output(own.head(), call.label);
  } catch (const InputError& error) {
    if (!call.label.empty()) throw;
    service.reasons["/rerank"] = error.what();
    return;
  }
  const auto route = service.routes["/rerank"] = std::bind_front(rerank, std::cref(service.model), call);
  if (!is_cross_encoder(own)) return;
  service.model_type = model_type_with_labels("reranker", own.head().labels);
  service.sample = R"({"query": "a", "texts": ["b"]})";
  service.routes["/"] = [route, classify = service.routes["/"]](const Body& body) {
    return body.is_text("query") ? route(body) : classify(body);
  };
}

}  // namespace

void add_answer_routes(Service& service, const ServiceOptions& options) {
  const LoadedModel& model = service.model;
  const std::string& job = model.task();
  service.routes["/predict"] = std::bind_front(predict, std::cref(model), options.call);
  if (job == "fill-mask") {
    service.routes["/"] = std::bind_front(fill_mask_or, std::cref(model), service.routes["/"]);
    return;
  }
  service.routes["/"] = std::bind_front(inference_api, std::cref(model), options.call);
  service.model_type = model_type_with_labels("classifier", model.own().head().labels);
  service.takes_pairs = model.pipeline(job).texts_in_a_row() == 2;
  if (service.takes_pairs)
    service.sample = R"({"inputs": {"text": "a", "text_pair": "b", "question": "a", "context": "b"}})";
  if (job == "classification" || job == "regression") add_rerank_route(service, options.call);
}

}  // namespace levin::server
