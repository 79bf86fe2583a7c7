// "/predict". A job gives what `levin predict` prints, unless text-embeddings-inference (TEI) has a form of
// its own for it.

#include "server/answers.hpp"

#include <algorithm>

#include "server/call_fields.hpp"
#include "server/lower_case.hpp"

namespace levin::server {
namespace {

using tasks::CallOptions;
using tasks::LoadedModel;
using tasks::Text;

// TEI's list of labels with their scores.
Rewrite score_list(const std::string& job, const std::string& first_label) {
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

// Most published models do not say what they take. A cross-encoder and a model of entailment show it.
bool is_for_pairs(const tasks::Pipeline& pipeline) {
  if (pipeline.texts_in_a_row() > 0) return pipeline.texts_in_a_row() == 2;
  const std::vector<std::string>& labels = pipeline.model().head().labels;
  return is_cross_encoder(pipeline.model()) || std::ranges::count(labels, "entailment", lower_case) > 0;
}

void expect_texts(const Body::Inputs& inputs, const tasks::Pipeline& pipeline) {
  const auto refuse = [](const char* message) { throw Refusal(422, message, "inputs"); };
  const bool takes_single_texts = pipeline.takes_single_texts();
  for (const Text& text : inputs.texts) {
    if (pipeline.texts_in_a_row() == 1 && text.second)
      refuse(R"(the model takes single texts, and ["a", "b"] is a pair; a batch is [["a"], ["b"]])");
    if (!text.second && !takes_single_texts)
      refuse(R"(the model takes pairs, such as ["a", "b"], or a question and then its context)");
  }
  if (inputs.is_bare_pair && !is_for_pairs(pipeline))
    refuse(
        R"(["a", "b"] could be two texts or one pair; a batch is [["a"], ["b"]], and a pair is [["a", "b"]])");
}

Form predict_form(const LoadedModel& model, const CallOptions& call, bool takes_pairs,
                  const Field& job_field) {
  const Columns columns = columns_of(model, call.job);
  const JobSchemas job = with_columns(schemas_of(call.job, takes_pairs), columns);
  return {.name = call.job,
          .request = hugging_face_request({required("inputs", schemas::sequences(job.pair)), job_field},
                                          job.options),
          .answer = schemas::any_of({job.answer, schemas::list(job.answer)}),
          .example = example_request(job),
          .work = [&model, call, columns](const Body& body) {
            CallOptions chosen = call;
            chosen.job = body.word("job").value_or(call.job);
            return answer(model, chosen, body.sequences("inputs", columns), body);
          }};
}

}  // namespace

Work answer(const LoadedModel& model, CallOptions call, Body::Inputs inputs, const Body& body,
            Rewrite rewrite) {
  const tasks::Pipeline& pipeline = model.pipeline(call.job);
  expect_texts(inputs, pipeline);
  call = chosen_options(call, body);
  if (gives_scores(call.job)) {
    const std::vector<std::string>& labels = pipeline.model().head().labels;
    if (call.top == 0) call.top = static_cast<int>(labels.size());  // TEI has the best first.
    if (labels.size() == 1) call.top = 0;
    // TEI's list has no place for more than the scores.
    if (!call.abstain && !call.threshold && !call.explain) rewrite = score_list(call.job, labels.front());
  }
  if (gives_scores(call.job) || body.has("raw_scores") || body.has("function_to_apply"))
    call.score_function = score_function_in(body, pipeline.model());
  Work work = work_for(
      &pipeline, std::move(inputs.texts), call, body,
      [&](std::span<const Text> texts, const CallOptions& chosen) { return pipeline.answer(texts, chosen); });
  work.render = [rewrite, is_batch = inputs.is_batch](std::span<const Text> texts,
                                                      std::span<const Output> outputs) {
    JsonValue::Items items;
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const JsonValue& value = answer_in<tasks::JobAnswer>(outputs[i]).value;
      items.push_back(rewrite ? rewrite(texts[i], value) : value);
    }
    return is_batch ? JsonValue::array(std::move(items)) : std::move(items.front());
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

void add_predict_route(Service& service, const ServiceOptions& options) {
  const LoadedModel& model = service.model;
  Route& route = service.routes["/predict"];
  CallOptions call = options.call;
  call.job = model.task();
  const Field any_job{"job", schemas::string(), "Another job than the model's own."};
  route.push_back(predict_form(model, call, is_for_pairs(model.pipeline(call.job)), any_job));
  for (const std::string& job : tasks::job_names()) {
    if (job == model.task()) continue;
    call.job = job;
    Form form = predict_form(model, call, job == "reranking", required("job", schemas::choice({job})));
    form.example.add("job", job);
    form.claims = [job](const Body& body) { return body.is_text("job") && body.text("job") == job; };
    // Only setting a job up would show whether the model can do any of the others.
    form.is_listed = job == "embedding" || (job == "reranking" && service.routes.contains("/rerank"));
    route.push_back(std::move(form));
  }
}

}  // namespace levin::server
