#pragma once

#include <span>
#include <vector>

#include "tasks/heads/known_features.hpp"

namespace levin::tasks {

/// A frozen encoder, whose vectors are the `frozen_features` of the start of each text.
struct AuditEncoder {
  models::SavedModel model;  ///< Any head is ignored. Its tokenizer has the prompt.
  InferenceOptions options;

  /// Features that need no computing, if their texts have at most `known_length` tokens.
  KnownFeatures known;
  int known_length = 0;

  /// One [width] for each text.
  std::vector<Array> operator()(std::span<const Text* const> texts) const;
};

}  // namespace levin::tasks
