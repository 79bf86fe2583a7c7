#include <fmt/core.h>

#include "levin/tasks/question_answering.hpp"
#include "levin/tasks/tagging.hpp"
#include "server/service.hpp"

// The tasks whose answers are places in a text. text-embeddings-inference has none of them, so "/predict"
// takes its inputs and gives what the commands print.

namespace levin::server {
namespace {

using tasks::Text;

template <class Model>
auto computed_by(std::shared_ptr<Model> model) {
  return [model = std::move(model)](std::span<const Text> texts) { return outputs_of((*model)(texts)); };
}

std::string as_json(const tasks::Entities& entities, const char* label_key, const char* text_key) {
  return json_list(entities.size(), [&](std::size_t i) {
    const auto& [label, text, start, end, score] = entities[i];
    return fmt::format(R"({{"{}":{},"{}":{},"start":{},"end":{},"score":{}}})", label_key, json_string(label),
                       text_key, json_string(text), start, end, json_number(score));
  });
}

Body::Sequences single_texts(const Body& body) {
  Body::Sequences inputs = body.sequences("inputs");
  for (const Text& text : inputs.texts) {
    if (text.second)
      throw Refusal(422,
                    R"(the model takes single texts, and ["a", "b"] is a pair; a batch is [["a"], ["b"]])",
                    "inputs");
  }
  return inputs;
}

Body::Sequences questions_in(const Body& body) {
  if (body.is_object("inputs")) {
    const Body inputs = body.object("inputs");
    return {{{inputs.text("question"), inputs.text("context")}}};
  }
  Body::Sequences inputs = body.sequences("inputs");
  for (const Text& text : inputs.texts) {
    if (!text.second)
      throw Refusal(422, R"(a question needs its context: {"question": ..., "context": ...})", "inputs");
  }
  return inputs;
}

}  // namespace

Service tagging_service(const models::SavedModel& model, const ServiceOptions& options) {
  const auto tagger = std::make_shared<tasks::Tagger>(model, options.inference);
  const auto tag = [=](Body::Sequences inputs, auto show) {
    return Job{.texts = std::move(inputs.texts),
               .compute = computed_by(tagger),
               .render = render_each<tasks::Entities>(inputs.is_batch, show)};
  };
  const auto inference_api = [=](const Body& body) {
    return tag({body.texts("inputs"), !body.is_text("inputs")},
               [](const tasks::Entities& entities) { return as_json(entities, "entity_group", "word"); });
  };
  const auto predict = [=](const Body& body) {
    return tag(single_texts(body), [](const tasks::Entities& entities) {
      return fmt::format(R"({{"entities":{}}})", as_json(entities, "label", "text"));
    });
  };
  return {.routes = {{"/", inference_api}, {"/predict", predict}},
          .model_type = model_type_with_labels("classifier", tagger->head().labels),
          .sequence_length = tagger->options().sequence_length,
          .info = tagger->info()};
}

Service answering_service(const models::SavedModel& model, const ServiceOptions& options) {
  const auto answerer = std::make_shared<tasks::QuestionAnswerer>(model, options.inference);
  const auto predict = [=](const Body& body) {
    const auto show = [](const tasks::AnswerSpan& answer) {
      return fmt::format(R"({{"answer":{},"start":{},"end":{},"score":{}}})", json_string(answer.text),
                         answer.start, answer.end, json_number(answer.score));
    };
    auto [texts, is_batch] = questions_in(body);
    return Job{.texts = std::move(texts),
               .compute = computed_by(answerer),
               .render = render_each<tasks::AnswerSpan>(is_batch, show),
               .may_truncate = body.flag("truncate").value_or(true)};
  };
  return {.routes = {{"/", predict}, {"/predict", predict}},
          .model_type = model_type_with_labels("classifier", {}),
          .takes_pairs = true,
          .sequence_length = answerer->options().sequence_length,
          .info = answerer->info(),
          .sample = R"({"inputs": ["a", "b"]})"};
}

}  // namespace levin::server
