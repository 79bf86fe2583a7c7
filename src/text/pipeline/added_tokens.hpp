#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "text/pipeline/description.hpp"
#include "text/pipeline/trie.hpp"

namespace levin::text {

/// Finds added tokens in text: the leftmost, and of those the longest.
class TokenFinder {
 public:
  struct Match {
    std::int32_t id;
    std::size_t begin, end;  ///< With the white space that it takes.
  };

  /// `spelling` is what stands for the token in the text.
  void add(std::string_view spelling, const AddedToken& token);

  bool empty() const { return tokens_.empty(); }

  /// The first at or after the byte `from`.
  std::optional<Match> find(std::string_view text, std::size_t from) const;

 private:
  std::vector<AddedToken> tokens_;
  Trie spellings_;
  std::bitset<1U << 16U> openings_;  // their first two bytes
};

}  // namespace levin::text
