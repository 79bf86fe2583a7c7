#include "server/service.hpp"

#include <fmt/core.h>

#include "levin/tasks/fill_mask.hpp"
#include "levin/tasks/pipeline.hpp"

namespace levin::server {

Service service_for(const models::SavedModel& model, const ServiceOptions& options) {
  const std::string task = tasks::Pipeline::task_of(model);
  const std::map<std::string, decltype(&embedding_service)> services{
      {"", embedding_service},
      {"embedding", embedding_service},
      {"classification", classification_service},
      {"regression", classification_service},
      {"multi-label", multi_label_service},
      {"tagging", tagging_service},
      {"question-answering", answering_service},
  };
  Service service = services.at(task)(model, options);
  service.task = task.empty() ? "embedding" : task;
  if (task.empty() && !model.modules && tasks::MaskFiller::accepts(model))
    add_mask_filling(service, model, options);
  if (!options.reranking.label.empty() && !service.routes.contains("/rerank"))
    throw InputError("`label` is for reranking, which this model cannot do");
  return service;
}

std::string model_type_with_labels(const char* kind, const std::vector<std::string>& labels) {
  std::string by_id;
  std::string by_label;
  for (std::size_t id = 0; id < labels.size(); ++id) {
    const char* comma = id == 0 ? "" : ",";
    by_id += fmt::format(R"({}"{}":{})", comma, id, json_string(labels[id]));
    by_label += fmt::format("{}{}:{}", comma, json_string(labels[id]), id);
  }
  return fmt::format(R"({{"{}":{{"id2label":{{{}}},"label2id":{{{}}}}}}})", kind, by_id, by_label);
}

}  // namespace levin::server
