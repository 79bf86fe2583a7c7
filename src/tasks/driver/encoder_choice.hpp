#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "levin/tasks/inference.hpp"

/// The encoders that `finetune` chooses from. docs/finetuning.md gives the reasons.
namespace levin::tasks {

inline constexpr const char* kGeneralEncoder = "sentence-transformers/all-MiniLM-L6-v2";
inline constexpr const char* kClassifyingEncoder = "intfloat/e5-small-v2";
inline constexpr const char* kIntentEncoder = "sentence-transformers/all-MiniLM-L12-v2";
inline constexpr const char* kComparingEncoder = "cross-encoder/ms-marco-MiniLM-L6-v2";
inline constexpr const char* kMultilingualEncoder =
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

/// `mixed` is a table with a good share of English texts and of others.
enum class Language : std::uint8_t { english, mixed, other };

/// Goes by the share of each text's words that the `english` vocabulary has whole.
Language language_of(std::span<const Text> texts, const Tokenizer& english);

struct EncoderChoice {
  std::string model;
  std::string reason;  ///< A clause that follows "because".
};

/// The multilingual encoder, unless the texts are English.
EncoderChoice plain_choice(Language language, const std::string& for_english);

/// Downloads and reads an encoder, with the prompt that the task would give it.
using EncoderLoader = std::function<models::SavedModel(const std::string& name)>;

}  // namespace levin::tasks
