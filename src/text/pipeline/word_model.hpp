#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/pipeline/description.hpp"

namespace levin::text {

struct Piece {
  std::int32_t id;
  std::uint32_t end;  ///< In the bytes of its word.
};

/// Cuts a word into tokens.
class WordModel {
 public:
  virtual ~WordModel() = default;

  /// `word` is not empty, and `WordTable::kPadding` bytes after it can be read. `pieces` comes empty.
  virtual void cut(std::string_view word, std::vector<Piece>& pieces) const = 0;
};

/// These take the model's own tokens, and throw `InputError` for a setting that they do not follow.
std::unique_ptr<WordModel> bpe_model(const Description& description, std::span<const std::string> tokens);
std::unique_ptr<WordModel> unigram_model(const Description& description, std::span<const std::string> tokens);

}  // namespace levin::text
