#pragma once

#include <functional>
#include <string>
#include <vector>

#include "formats/json.hpp"
#include "text/pipeline/aligned_text.hpp"

namespace levin::text {

/// The parts of a text across which no token reaches.
struct Words {
  AlignedText all;
  std::vector<Range> ranges;  ///< Of bytes. None is empty.
};

/// Cuts words further. `output` comes with the input's text and no ranges. A stage that changes the text
/// writes it with `rewriter`.
using PreTokenizer = std::function<void(const Words& input, Words& output, Rewriter& rewriter)>;

struct PreTokenization {
  std::vector<PreTokenizer> stages;
  bool byte_level = false;     ///< The model reads the words in the alphabet of byte_level.hpp.
  std::string space_mark;      ///< What stands for a space in tokens, such as "▁"; or empty.
  bool needs_origins = false;  ///< A stage asks whether a word starts the text as given.
};

/// From the "pre_tokenizer" of a tokenizer.json. Throws `InputError` for one that Levin does not have.
PreTokenization read_pre_tokenizer(const formats::JsonObject& file);

}  // namespace levin::text
