#pragma once

#include <functional>
#include <map>
#include <string>

#include "levin/tasks/loaded_model.hpp"
#include "server/body.hpp"
#include "server/work.hpp"

namespace levin::server {

struct ServiceOptions {
  std::string model_name;
  tasks::CallOptions call;  ///< What a request starts from.
};

/// What a model offers. "/" is the route of Hugging Face's Inference API, which huggingface_hub calls.
struct Service {
  const tasks::LoadedModel& model;
  std::map<std::string, std::function<Work(const Body&)>> routes;

  /// Why the model lacks a route, where that is not plain from its task.
  std::map<std::string, std::string> reasons;

  JsonValue model_type;  ///< That member of `/info`.
  bool takes_pairs = false;
  std::vector<std::string> warnings;

  /// A body for "/" that the model can answer.
  std::string sample = R"({"inputs": "a"})";
};

/// It refers to `model`.
Service service_for(const tasks::LoadedModel& model, const ServiceOptions& options);

/// "/embed", "/similarity" and OpenAI's routes.
void add_vector_routes(Service& service, const ServiceOptions& options);

/// "/predict" and "/", for the model's own job; and "/rerank" if it can do that too.
void add_answer_routes(Service& service, const ServiceOptions& options);

/// The work of calling `compute`, which is a call of `model`, with the options that all routes share.
template <class Compute>
// NOLINTNEXTLINE(performance-unnecessary-value-param): the check misses the move in a template
Work work_for(const void* model, std::vector<tasks::Text> texts, tasks::CallOptions call, const Body& body,
              Compute compute) {
  call.truncation_side = body.truncation_side();
  compute({}, call);  // Wrong options need not wait in the queue.
  return {.texts = std::move(texts),
          .call = {model, call},
          .compute =
              [=](std::span<const tasks::Text> batch, const std::function<void()>* pause) {
                tasks::CallOptions pausing = call;
                pausing.between_windows = pause;
                return outputs_of(compute(batch, pausing));
              },
          .may_truncate = body.flag("truncate").value_or(true)};
}

}  // namespace levin::server
