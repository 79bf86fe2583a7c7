#pragma once

#include <cstdint>
#include <string_view>

#include "levin/models/config.hpp"

/// A static model has no layers. A token's state is the sum of two rows: its own, and one for the bigram that
/// it ends. docs/formats.md gives the stored form.
namespace levin::models {

inline constexpr std::string_view kStaticType = "levin-static";

inline constexpr const char* kStaticWords = "static.words.weight";
inline constexpr const char* kStaticBigrams = "static.bigrams.weight";
inline constexpr const char* kStaticHidden = "hidden";

/// The field of tokens that has their ids in the vocabulary, where `Config::words_are_renumbered`.
inline constexpr const char* kVocabularyIds = "vocabulary_ids";

inline constexpr int kMostBigrams = 1 << 16;

/// It keeps a bigram's hash below 2^24, since some runtimes compute integers as floats.
inline constexpr std::int32_t kBigramFactor = 251;

inline bool is_static(const Config& config) { return config.model_type == kStaticType; }

/// `rows` is a power of two. Before a sequence's first token stands the id 0.
constexpr std::int32_t bigram_row(std::int32_t before, std::int32_t id, std::int32_t rows) {
  return ((before & (rows - 1)) * kBigramFactor + (id & (rows - 1))) & (rows - 1);
}

Config static_config(std::int32_t vocabulary_size, int width, int bigrams, int max_positions);

}  // namespace levin::models
