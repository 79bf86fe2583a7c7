#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/json.hpp"
#include "levin/tokenizer.hpp"

namespace levin::text {

/// A token that is found in the text before that is cut into words. The names are Hugging Face's.
struct AddedToken {
  std::string content;
  bool special = true;
  bool normalized = false;   ///< It is sought in the normalized text.
  bool single_word = false;  ///< It is not sought inside a word.
  bool lstrip = false;       ///< It takes the white space before it.
  bool rstrip = false;
  std::int32_t id = -1;  ///< A hint until a `Pipeline` has placed it.

  static AddedToken read(const formats::JsonObject& fields);
  formats::Json fields() const;  ///< But for the id.
};

/// What transformers calls the members of `SpecialIds`, in their order.
inline constexpr std::array kRoleNames{"pad_token", "unk_token", "cls_token", "sep_token", "mask_token"};

/// The tokens with those roles. One that is empty is absent.
using Roles = std::array<std::string, kRoleNames.size()>;

/// All that a tokenizer's files say.
struct Description {
  /// tokenizer.json, without what follows.
  formats::JsonObject stages;

  std::vector<std::string> tokens;  ///< The model's, by id. An id that the file leaves out has an empty one.
  std::vector<double> scores;       ///< Unigram's, by id.
  std::vector<std::pair<std::string, std::string>> merges;  ///< BPE's, in order.
  std::vector<AddedToken> added;
  std::size_t unused_ids = 0;  ///< How many of the ids in `tokens` the file leaves out.

  Roles roles;
  std::string
      usual_template;  ///< The type of the "post_processor", if that of `stages` adds no token; or empty.
  bool truncates_left = false;
  bool splits_special = false;  ///< Special tokens are text even in a query.
  bool gives_types = true;      ///< Else all token types are 0, whatever the template says.

  /// BERT's tokenizer.
  static Description of_bert(std::vector<std::string> tokens, const TokenizerOptions& options);

  /// Reads a tokenizer.json, which names no roles.
  static Description read(const std::filesystem::path& file);

  /// The text of one. `model_tokens` stand for `tokens`.
  std::string to_json(std::span<const std::string> model_tokens) const;

  formats::JsonObject model() const { return stages.get<formats::JsonObject>("model"); }
};

}  // namespace levin::text
