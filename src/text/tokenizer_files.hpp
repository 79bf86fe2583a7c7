#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "levin/tokenizer.hpp"

/// A tokenizer as transformers keeps it in a folder.
namespace levin::text {

inline constexpr const char* kVocabularyFile = "vocab.txt";
inline constexpr const char* kPipelineFile = "tokenizer.json";
inline constexpr const char* kSettingsFile = "tokenizer_config.json";

/// Older versions of transformers wrote these instead of a list of added tokens in the settings.
inline constexpr const char* kSpecialTokensFile = "special_tokens_map.json";
inline constexpr const char* kAddedTokensFile = "added_tokens.json";

/// Throws `InputError` for a setting that changes ids and that Levin does not follow.
Tokenizer read_tokenizer(const std::filesystem::path& folder);

/// BERT's plain tokenizer with the folder's vocabulary and casing, whatever else its files say: the one with
/// which release 0.1 began its runs. Nothing, if the vocabulary is not WordPiece's.
std::optional<Tokenizer> read_plain_tokenizer(const std::filesystem::path& folder);

/// What the model beside a tokenizer takes.
struct InputLimits {
  int max_length = 0;  ///< 0 for any.
  bool takes_types = true;
};

void write_tokenizer(const Tokenizer& tokenizer, const std::filesystem::path& folder,
                     InputLimits limits = {});

/// The same tokenizer, which first puts the text into lower case.
Tokenizer with_lower_case(const Tokenizer& tokenizer);

/// The same tokenizer, whose template has the tokens of `prompt` before the first text. So they are saved
/// with it, and are never cut off. Spaces at the prompt's end are left out, since a text starts a new word
/// anyway.
Tokenizer with_prefix(const Tokenizer& tokenizer, std::string_view prompt);

/// Whether its template has more before the text than one token, such as `[CLS]`.
bool has_prefix(const Tokenizer& tokenizer);

}  // namespace levin::text
