#pragma once

#include <string>
#include <vector>

#include "levin/tasks/embedding.hpp"

/// What an exported file computes, for each kind of head.
namespace levin::tasks {

/// For an embedder that leaves its prompt out of the pooling: each text's `unpooled_tokens`.
inline constexpr const char* kPromptLength = "prompt_length";

struct Network {
  Model model;
  std::vector<std::string> outputs;
};

/// `own` is the model at the job `task`.
Network network_of(const models::SavedModel& saved, const std::string& task, const TextModel& own);

}  // namespace levin::tasks
