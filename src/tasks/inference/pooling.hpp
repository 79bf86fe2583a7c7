#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/sentence_modules.hpp"

/// The modules of a sentence-transformers folder, on the host: they are little work beside the encoder.
namespace levin::tasks {

/// Throws `InputError` if a dense layer does not fit what comes before it.
std::int64_t vector_width(const models::SentenceModules& modules, std::int64_t state_width);

/// The prompt's tokens and the special ones before them, if the pooling leaves those out.
std::int64_t unpooled_tokens(const models::SentenceModules& modules, const std::string& prompt,
                             const Tokenizer& tokenizer);

/// From `states` [length, width], without the first `skipped` tokens.
std::vector<float> pool(const models::SentenceModules& modules, std::span<const float> states,
                        std::int64_t width, std::int64_t skipped);

/// The stages after the pooling, but for a last normalization.
void transform(const models::SentenceModules& modules, std::vector<float>& values);

void normalize(std::vector<float>& values);

/// The higher, the more alike: a distance counts as its negative.
double similarity(models::SentenceModules::Similarity function, std::span<const float> first,
                  std::span<const float> second);

/// The prompt that a user gave as text or by its name in the folder, if any.
std::optional<std::string> chosen_prompt(const std::optional<std::string>& text,
                                         const std::optional<std::string>& name,
                                         const models::SentenceModules& modules);

}  // namespace levin::tasks
