#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/service.hpp"

/// A job's answers, which "/predict" and "/" share.
namespace levin::server {

/// Whether the job's answer is a list of labels with their scores.
bool gives_scores(const std::string& job);

/// What a job takes and gives on "/predict".
struct JobSchemas {
  Fields options;
  Schema answer = schemas::object();  ///< To one text.
  Schema pair = schemas::pair();
  std::vector<std::string> example{"Maria Lopez ordered a new card in Lisbon."};  ///< A text, or a pair.
};

/// A job that is not known here takes `top`, and gives what `levin predict` prints.
JobSchemas schemas_of(const std::string& job, bool takes_pairs);

/// Those by which a request may give a text to the `job`. Only a model's own job of classifying has any.
Columns columns_of(const tasks::LoadedModel& model, const std::string& job);

/// Lets the object that gives a pair have the `columns` instead.
JobSchemas with_columns(JobSchemas job, const Columns& columns);

/// A request whose "inputs" are the job's example.
JsonValue example_request(const JobSchemas& job);

/// Turns a job's answer to a text into a protocol's.
using Rewrite = std::function<JsonValue(const tasks::Text& text, const JsonValue& answer)>;

/// The work of the job that `call` names.
Work answer(const tasks::LoadedModel& model, tasks::CallOptions call, Body::Inputs inputs, const Body& body,
            Rewrite rewrite = {});

/// The "model_type" of `/info`, for a model with a head.
JsonValue model_type_with_labels(const char* kind, const std::vector<std::string>& labels);

}  // namespace levin::server
