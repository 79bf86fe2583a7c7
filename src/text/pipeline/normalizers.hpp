#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/json.hpp"
#include "levin/tokenizer.hpp"
#include "text/pipeline/aligned_text.hpp"

namespace levin::text {

/// Is never given empty text.
using Normalizer = std::function<void(std::string_view text, Rewriter& output)>;

struct Normalization {
  std::vector<Normalizer> stages;
  TokenizerOptions effect{.cased = true, .split_chinese = false};

  /// The result is in one of `rewriters`, of which there is one for each stage.
  AlignedText apply(AlignedText text, std::vector<Rewriter>& rewriters) const;
};

/// From the "normalizer" of a tokenizer.json. Throws `InputError` for one that Levin does not have.
Normalization read_normalizer(const formats::JsonObject& file);

/// NFD, NFKD, NFC or NFKC.
Normalizer normal_form(bool compatibility, bool composed);

/// SentencePiece's table of replacements, from the stage "Precompiled".
Normalizer precompiled_normalizer(const formats::JsonObject& stage);

}  // namespace levin::text
