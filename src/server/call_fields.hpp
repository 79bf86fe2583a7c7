#pragma once

#include "levin/tasks/inference.hpp"
#include "server/body.hpp"

/// The fields of a request that become `CallOptions`. Each route offers only those that it follows.
namespace levin::server {

Fields top_fields(std::size_t most = 0);
Fields score_fields();
Fields abstaining_fields();
Field explain_field();
Fields label_fields();
Fields answering_fields();
Fields vector_fields();
Fields truncation_fields();  ///< `work_for` reads these.

/// Clients must name a model, and the server has only its own.
Field model_field();

/// A request to text-embeddings-inference or to the Inference API. The first has its options beside the
/// inputs, and the second has them in "parameters", so both places are read. The options include
/// `truncation_fields`, unless `options` has narrower ones.
Schema hugging_face_request(const Fields& inputs, const Fields& options);

/// `call`, with what the body chooses.
tasks::CallOptions chosen_options(tasks::CallOptions call, const Body& body);

/// One output, which is no regression.
bool is_cross_encoder(const tasks::TextModel& model);

/// Without a choice in the body, a cross-encoder gets the sigmoid, which is what clients expect of a server.
std::optional<tasks::ScoreFunction> score_function_in(const Body& body, const tasks::TextModel& model);

}  // namespace levin::server
