#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "levin/tasks/loaded_model.hpp"
#include "server/body.hpp"
#include "server/work.hpp"

namespace levin::server {

struct ServiceOptions {
  std::string model_name;
  tasks::CallOptions call;  ///< What a request starts from.
};

/// One kind of request that a route takes: its fields, its answer, and the work between them.
struct Form {
  std::string name;
  Schema request;
  Schema answer;
  JsonValue example;  ///< A request.

  /// Is given a body that fits `request`.
  std::function<Work(const Body&)> work;

  /// Whether a body, which is not yet checked, is meant for this form. A route's first form needs none.
  std::function<bool(const Body&)> claims;

  bool is_listed = true;  ///< In `/openapi.json`.
};

/// A request has the form that claims it, or else the first.
using Route = std::vector<Form>;

/// Throws `Refusal` or `InputError` for a body that the route cannot follow.
Work read_request(const Route& route, Body body);

/// What a model offers. "/" is the route of Hugging Face's Inference API, which huggingface_hub calls.
struct Service {
  const tasks::LoadedModel& model;
  std::map<std::string, Route> routes;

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

/// "/rerank", and Cohere's and Jina's routes, if the model can rerank.
void add_rerank_routes(Service& service, const ServiceOptions& options);

void add_predict_route(Service& service, const ServiceOptions& options);

/// "/", for the job that the model was trained for.
void add_inference_route(Service& service, const ServiceOptions& options);

/// The forms of "/" and "/predict" that take classes by name.
void add_zero_shot_forms(Service& service, const ServiceOptions& options);

void add_tokenize_route(Service& service);

/// How many tokens the model read of those texts, with the special ones and without a prompt's.
std::size_t tokens_read(const tasks::TextModel& model, std::span<const tasks::Text> texts,
                        std::span<const Output> outputs);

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
