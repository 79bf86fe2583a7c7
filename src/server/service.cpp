#include "server/service.hpp"

namespace levin::server {

// A pretrained model both embeds and fills masks.
Service service_for(const tasks::LoadedModel& model, const ServiceOptions& options) {
  Service service{model};
  const bool embeds = model.task() == "embedding" || model.task() == "fill-mask";
  if (embeds) add_vector_routes(service, options);
  if (model.task() != "embedding") add_answer_routes(service, options);
  if (!options.call.label.empty() && !service.routes.contains("/rerank"))
    throw InputError("`label` is for reranking, which this model cannot do");
  if (!embeds && (options.call.prompt || options.call.prompt_name))
    throw InputError("`prompt` and `prompt_name` are for vectors, and this model gives other answers");
  return service;
}

}  // namespace levin::server
