#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "levin/tokenizer.hpp"

namespace levin {
class TokenStore;
}

namespace levin::text {

/// Counts what a tokenizer loses of the texts that it is given.
class Coverage {
 public:
  explicit Coverage(const Tokenizer& tokenizer) : options_(tokenizer.options()), tokenizer_(tokenizer) {}

  /// For a vocabulary that is yet to be trained.
  explicit Coverage(const TokenizerOptions& options) : options_(options) {}

  /// From a sample of its sentences. Ids show only what is unknown.
  static Coverage of(const TokenStore& store);

  /// Gives whether it has any word.
  bool add(std::string_view text);

  /// Adds the counts of a sample, `weight` times each.
  void add(const Coverage& sample, std::int64_t weight);

  /// One with the same tokenizer, and no counts.
  Coverage fresh() const { return tokenizer_ ? Coverage(*tokenizer_) : Coverage(options_); }

  /// Whether the marks that are stripped as accents are enough to harm a model.
  bool loses_marks() const { return stripped_letters_.exceeds(2); }

  /// For each loss that is large enough to harm a model: its size, and what would avoid it.
  std::vector<std::string> warnings() const;

 private:
  struct Share {
    std::int64_t lost = 0;
    std::int64_t all = 0;

    bool exceeds(int percent) const;
    std::int64_t percent() const { return (100 * lost + all / 2) / all; }
  };

  void add_ids(const std::vector<std::int32_t>& ids);
  void add_spelling(std::string_view text, std::int64_t tokens);

  TokenizerOptions options_;
  std::optional<Tokenizer> tokenizer_;
  Share unknown_tokens_;
  Share bytes_in_long_words_;
  Share stripped_letters_;
  Share spelled_tokens_;
};

}  // namespace levin::text
