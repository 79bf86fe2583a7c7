#pragma once

#include <optional>

#include "levin/models/folder.hpp"

namespace levin::tasks {

/// Two classes of a model of natural language inference (NLI).
struct EntailmentIds {
  int entailment = 0;
  int contradiction = 0;  ///< Or "not_entailment".
};

/// Nothing for any other model.
std::optional<EntailmentIds> entailment_ids(const models::SavedModel& model);

}  // namespace levin::tasks
