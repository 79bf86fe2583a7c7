#pragma once

#include <functional>
#include <map>
#include <string>

#include "levin/tasks/reranking.hpp"
#include "server/body.hpp"
#include "server/job.hpp"

namespace levin::server {

/// What a model offers. "/" is the route of Hugging Face's Inference API, which huggingface_hub calls.
struct Service {
  std::string task;
  std::map<std::string, std::function<Job(const Body&)>> routes;

  /// Why the model lacks a route, where that is not plain from its task.
  std::map<std::string, std::string> reasons;

  std::string model_type;  ///< That member of `/info`, as JSON.
  bool takes_pairs = false;
  int sequence_length = 0;
  RunInfo info;

  /// A body for "/" that the model can answer.
  std::string sample = R"({"inputs": "a"})";
};

struct ServiceOptions {
  std::string model_name;
  tasks::InferenceOptions inference;
  tasks::RerankingOptions reranking;
};

Service embedding_service(const models::SavedModel& model, const ServiceOptions& options);
Service classification_service(const models::SavedModel& model, const ServiceOptions& options);
Service multi_label_service(const models::SavedModel& model, const ServiceOptions& options);
Service tagging_service(const models::SavedModel& model, const ServiceOptions& options);
Service answering_service(const models::SavedModel& model, const ServiceOptions& options);

/// Gives a pretrained model's service a "/predict" that guesses masked words.
void add_mask_filling(Service& service, const models::SavedModel& model, const ServiceOptions& options);

/// That of the model's task. A model without one gives vectors.
Service service_for(const models::SavedModel& model, const ServiceOptions& options);

/// `{"KIND": {"id2label": ..., "label2id": ...}}`
std::string model_type_with_labels(const char* kind, const std::vector<std::string>& labels);

/// The `render` of a job whose texts each have an answer in JSON: a list of those, or the only one.
template <class Answer, class Show>
auto render_each(bool is_batch, Show show) {
  return [=](std::span<const tasks::Text> /*texts*/, std::span<const Output> outputs) {
    const auto item = [&](std::size_t i) { return show(answer_in<Answer>(outputs[i])); };
    return is_batch ? json_list(outputs.size(), item) : item(0);
  };
}

}  // namespace levin::server
