#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// Vocabularies are roughly in the order of frequency, so the ids below this are the common tokens.
inline constexpr std::int32_t kCommonIds = 1 << 15;

struct SimilarWord {
  std::int32_t id = 0;
  std::string letters;
};

/// For each of the `ids`, the words whose embeddings in `model` are nearest to its own. They are among the
/// common tokens and the `ids`. There are none for an id that is no word of letters.
std::map<std::int32_t, std::vector<SimilarWord>> similar_words(std::span<const std::int32_t> ids,
                                                               const models::SavedModel& model,
                                                               const InferenceOptions& options);

}  // namespace levin::tasks
