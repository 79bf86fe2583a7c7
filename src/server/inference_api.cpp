// "/" for a model with a head, as Hugging Face's Inference API has it. A list is a batch there, and a pair is
// an object.

#include <fmt/core.h>

#include "server/answers.hpp"
#include "server/call_fields.hpp"

namespace levin::server {
namespace {

using namespace schemas;
using tasks::CallOptions;
using tasks::LoadedModel;
using tasks::Text;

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
Rewrite filled_texts(const std::string& mask) {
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

// How the text spells its mask, if it has one.
std::optional<std::string> mask_in(const Body& body, const Tokenizer& tokenizer) {
  if (!body.is_text("inputs")) return std::nullopt;
  const std::string text = body.text("inputs");
  if (text.find("[MASK]") != text.npos) return "[MASK]";
  if (tokenizer.special().mask < 0) return std::nullopt;
  const std::string& own = tokenizer.vocabulary().token(tokenizer.special().mask);
  return text.find(own) != text.npos ? std::optional(own) : std::nullopt;
}

Work fill_mask(const LoadedModel& model, const Body& body) {
  constexpr std::size_t kMostBytes = 100'000;
  if (body.text("inputs").size() > kMostBytes)
    throw Refusal(413, fmt::format("a text with a mask may have {} bytes", kMostBytes), "inputs");
  return answer(model, {.job = model.task()}, body.texts("inputs"), body,
                filled_texts(*mask_in(body, model.saved().tokenizer)));
}

// A pretrained model also embeds, so this form claims only a text with a mask.
Form fill_mask_form(const LoadedModel& model) {
  const JobSchemas job = schemas_of(model.task(), false);
  const Schema guess = object({required("score", number()), required("token", whole()),
                               required("token_str", string()), required("sequence", string())});
  return {
      .name = model.task(),
      .request = hugging_face_request({required("inputs", string(), "A text with one mask.")}, job.options),
      .answer = list(guess),
      .example = example_request(job),
      .work = std::bind_front(fill_mask, std::cref(model)),
      .claims = [&model](const Body& body) { return mask_in(body, model.saved().tokenizer).has_value(); }};
}

Work own_job(const LoadedModel& model, const CallOptions& call, const Body& body) {
  if (call.job == "tagging") return answer(model, call, body.texts("inputs"), body, entity_groups);
  if (!gives_scores(call.job)) return answer(model, call, body.sequences("inputs"), body);
  // Scores come as a batch even for one text.
  return answer(model, call, {body.texts("inputs", columns_of(model, call.job)).texts, true}, body);
}

Form own_job_form(const LoadedModel& model, CallOptions call, bool takes_pairs) {
  call.job = model.task();
  const JobSchemas job = with_columns(schemas_of(call.job, takes_pairs), columns_of(model, call.job));
  Schema inputs = sequences(job.pair);
  Schema one_answer = job.answer;
  if (call.job == "tagging") {
    inputs = texts();
    one_answer =
        list(object({required("entity_group", string()), required("word", string()),
                     required("start", whole()), required("end", whole()), required("score", number())}));
  } else if (gives_scores(call.job)) {
    inputs = any_of({string(), job.pair, list(any_of({string(), job.pair}), 1)},
                    R"(a text, a pair such as {"text": "a", "text_pair": "b"}, or a list of those)");
  }
  return {.name = call.job,
          .request = hugging_face_request({required("inputs", inputs)}, job.options),
          .answer = any_of({one_answer, list(one_answer)}),
          .example = example_request(job),
          .work = std::bind_front(own_job, std::cref(model), call)};
}

}  // namespace

void add_inference_route(Service& service, const ServiceOptions& options) {
  const LoadedModel& model = service.model;
  if (model.task() == "fill-mask") return service.routes["/"].push_back(fill_mask_form(model));
  service.model_type = model_type_with_labels("classifier", model.own().head().labels);
  service.takes_pairs = model.pipeline(model.task()).texts_in_a_row() == 2;
  service.routes["/"].push_back(own_job_form(model, options.call, service.takes_pairs));
  if (!service.takes_pairs) return;
  JobSchemas shortest = schemas_of(model.task(), true);
  shortest.example = {"a", "b"};
  service.sample = example_request(shortest).text();
}

}  // namespace levin::server
