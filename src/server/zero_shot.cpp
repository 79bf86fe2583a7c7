// Classes that a request gives by name, on "/" as Hugging Face's Inference API has them, and on "/predict".

#include <algorithm>

#include "server/answers.hpp"
#include "server/call_fields.hpp"

namespace levin::server {
namespace {

using namespace schemas;
using tasks::CallOptions;
using tasks::LoadedModel;

constexpr const char* kJob = "zero-shot";

Fields name_fields() {
  constexpr std::size_t kMostLabels = 1000;
  constexpr std::size_t kMostBytes = 4096;
  const Schema names = list(string(kMostBytes), 1, kMostLabels);
  return {{"labels", names, "The classes by name."},
          {"candidate_labels", names, "The same as labels.", false, "labels"},
          {"descriptions", names, "One for each label, which may be empty."},
          {"hypothesis_template", string(kMostBytes), "A sentence with {} in the place of a name."},
          {"multi_label", flag(), "Whether an NLI model judges each label on its own."},
          {"job", choice({kJob})}};
}

bool has_names(const Body& body) {
  return body.has("labels") || body.has("candidate_labels") ||
         (body.is_text("job") && body.text("job") == kJob);
}

bool is_by_name(const Body& body) {
  return has_names(body) || (body.is_object("parameters") && has_names(body.object("parameters")));
}

JsonValue label_list(const tasks::Text& /*text*/, const JsonValue& answer) {
  JsonValue list = JsonValue::array();
  for (const auto& [label, score] : answer.at("scores").members())
    list.push(JsonValue::object({{"label", label}, {"score", score}}));
  return list;
}

Work classify(const LoadedModel& model, CallOptions call, bool is_inference_api, const Body& body) {
  call.job = kJob;
  call.labels = body.words("labels");
  call.descriptions = body.words("descriptions");
  call.hypothesis_template = body.word("hypothesis_template");
  call.multi_label = body.flag("multi_label").value_or(false);
  if (is_inference_api) call.top = static_cast<int>(call.labels.size());  // The best come first there.
  return answer(model, call, body.texts("inputs"), body, is_inference_api ? Rewrite(label_list) : Rewrite());
}

Form form_of(const LoadedModel& model, const CallOptions& call, bool is_inference_api) {
  const Schema one_answer = is_inference_api
                                ? list(object({required("label", string()), required("score", number())}))
                                : object({required("scores", object())});
  Fields options = joined(name_fields(), top_fields());
  if (!is_inference_api)
    options.push_back({"threshold", number(), "A text whose top score is lower gets no class."});
  return {.name = kJob,
          .request = hugging_face_request({required("inputs", texts())}, options),
          .answer = any_of({one_answer, list(one_answer)}),
          .example = JsonValue::object(
              {{"inputs", "My card has not arrived."}, {"labels", std::vector{"billing", "delivery"}}}),
          .work = std::bind_front(classify, std::cref(model), call, is_inference_api),
          .claims = is_by_name};
}

}  // namespace

void add_zero_shot_forms(Service& service, const ServiceOptions& options) {
  if (!service.model.takes_labels()) return;
  for (const std::string path : {"/", "/predict"}) {
    Route& route = service.routes[path];
    std::erase_if(route, [](const Form& form) { return form.name == kJob; });
    route.push_back(form_of(service.model, options.call, path == "/"));
  }
}

}  // namespace levin::server
