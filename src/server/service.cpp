#include "server/service.hpp"

#include <algorithm>

namespace levin::server {

Work read_request(const Route& route, Body body) {
  const auto claimed =
      std::ranges::find_if(route, [&](const Form& form) { return form.claims && form.claims(body); });
  const Form& form = claimed != route.end() ? *claimed : route.front();
  body.check(form.request);
  return form.work(body);
}

// A pretrained model both embeds and fills masks.
Service service_for(const tasks::LoadedModel& model, const ServiceOptions& options) {
  Service service{model};
  const std::string& job = model.task();
  const bool embeds = job == "embedding" || job == "fill-mask";
  if (embeds) add_vector_routes(service, options);
  if (job != "embedding") add_inference_route(service, options);
  if (job == "classification" || job == "regression") add_rerank_routes(service, options);
  if (job != "embedding") add_predict_route(service, options);
  add_zero_shot_forms(service, options);
  add_tokenize_route(service);
  if (!options.call.label.empty() && !service.routes.contains("/rerank"))
    throw InputError("`label` is for reranking, which this model cannot do");
  if (!embeds && (options.call.prompt || options.call.prompt_name))
    throw InputError("`prompt` and `prompt_name` are for vectors, and this model gives other answers");
  return service;
}

}  // namespace levin::server
