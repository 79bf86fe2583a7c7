#pragma once

#include <cstdint>
#include <vector>

#include "levin/tasks/masked_text.hpp"
#include "levin/tokenizer.hpp"

namespace levin::tasks {

/// The logarithm of each token's share in a sample of `data`: the logits of a model that reads no context.
std::vector<float> log_frequencies(const PretrainingData& data, const SpecialIds& special,
                                   std::int32_t vocabulary_size);

}  // namespace levin::tasks
