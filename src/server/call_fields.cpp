#include "server/call_fields.hpp"

#include <algorithm>

namespace levin::server {
namespace {

using namespace schemas;

Field other_name(std::string name, const Field& field) {
  return {.name = std::move(name),
          .schema = field.schema,
          .about = "The same as " + field.name + ".",
          .stands_for = field.name};
}

}  // namespace

Fields top_fields(std::size_t most) {
  const Field top{"top", whole(1, most), "How many of the best to give."};
  return {top, other_name("top_k", top)};
}

Fields score_fields() {
  return {{"raw_scores", flag(), "Whether to give the model's outputs, before any softmax or sigmoid."},
          {"function_to_apply", choice({"sigmoid", "softmax", "none"}), "What turns outputs into scores."}};
}

Fields abstaining_fields() {
  return {{"abstain", flag(), "Whether a text that fits no class gets none. The answer is then an object."},
          {"threshold", number(),
           "A text whose top score is lower gets no class. The answer is then an object."}};
}

Field explain_field() {
  return {"explain", flag(), "Whether to give each word's weight. The answer is then an object."};
}

Fields label_fields() { return {{"label", string(), "For a model with classes, the one to rank by."}}; }

Fields answering_fields() {
  const Field allows{"allow_no_answer", flag(), "Whether a question may get no answer."};
  return {allows,
          other_name("handle_impossible_answer", allows),
          // It is kept from `top`, which the job refuses.
          {"top_k", whole(1, 1), "A question gets one answer.", false, "answers_wanted"},
          {"truncation_direction", choice({"right"}), "A question that is too long is cut at its end."}};
}

Fields vector_fields() {
  constexpr std::size_t kMostPromptBytes = 4096;  // It is read again with each text.
  return {{"normalize", flag(), "Whether each vector gets a length of 1."},
          {"dimensions", whole(1), "How many of a vector's first values to keep."},
          {"prompt", string(kMostPromptBytes), "What goes before each text."},
          {"prompt_name", string(), "The name of a prompt in the model's folder."}};
}

Fields truncation_fields() {
  return {{"truncate", flag(), "If false, a text that would be cut is refused."},
          {"truncation_direction", choice({"left", "right"}), "The end at which a text is cut."}};
}

Field model_field() { return {"model", string(), "Any name. The server has one model."}; }

Schema hugging_face_request(const Fields& inputs, const Fields& options) {
  Fields all_options = options;
  for (const Field& field : truncation_fields()) {
    if (std::ranges::count(options, field.name, &Field::name) == 0) all_options.push_back(field);
  }
  const Fields others{{"parameters", object(all_options), "Another place for the options."},
                      {"options", object({{"wait_for_model", flag()}, {"use_cache", flag()}}),
                       "These change nothing, since the model is loaded and no answer is cached."},
                      model_field()};
  return object(joined(joined(inputs, all_options), others));
}

tasks::CallOptions chosen_options(tasks::CallOptions call, const Body& body) {
  call.top = body.count("top").value_or(call.top);
  call.label = body.word("label").value_or(call.label);
  call.dimensions = body.count("dimensions").value_or(call.dimensions);
  call.abstain = body.flag("abstain").value_or(call.abstain);
  call.explain = body.flag("explain").value_or(call.explain);
  if (body.has("threshold")) call.threshold = body.number("threshold");
  if (body.has("allow_no_answer")) call.allow_no_answer = body.flag("allow_no_answer");
  if (body.has("normalize")) call.normalize = body.flag("normalize");
  if (body.has("prompt") || body.has("prompt_name")) {
    call.prompt = body.word("prompt");
    call.prompt_name = body.word("prompt_name");
  }
  return call;
}

bool is_cross_encoder(const tasks::TextModel& model) {
  const models::HeadInfo& head = model.head();
  return head.labels.size() == 1 && head.problem_type != "regression";
}

std::optional<tasks::ScoreFunction> score_function_in(const Body& body, const tasks::TextModel& model) {
  const bool is_raw = body.flag("raw_scores") == true;
  const std::optional<std::string> named = body.word("function_to_apply");
  if (is_raw && named && named != "none")
    throw Refusal(422, R"(give "raw_scores" or "function_to_apply", not both)", "function_to_apply");
  if (is_raw || named == "none") return tasks::ScoreFunction::none;
  if (named == "softmax") return tasks::ScoreFunction::softmax;
  if (named == "sigmoid" || is_cross_encoder(model)) return tasks::ScoreFunction::sigmoid;
  return std::nullopt;
}

}  // namespace levin::server
