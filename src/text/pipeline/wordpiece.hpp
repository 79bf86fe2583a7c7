#pragma once

#include "text/pipeline/word_model.hpp"
#include "text/word_table.hpp"

namespace levin::text {

/// Cuts a word into its longest pieces, from the left. If that fails, the whole word is unknown.
class WordPiece final : public WordModel {
 public:
  WordPiece(const formats::JsonObject& model, std::span<const std::string> tokens);

  void cut(std::string_view word, std::vector<Piece>& pieces) const override;

  /// Does the work of BERT's normalizer and pre-tokenizer too, in one pass that keeps no offsets.
  void append_bert_ids(std::string_view text, const TokenizerOptions& options,
                       std::vector<std::int32_t>& ids) const;

  /// Of a token that continues a word.
  const std::string& prefix() const { return prefix_; }
  bool has_berts_settings() const { return prefix_ == "##" && longest_word_ == 100; }

 private:
  template <class Add>
  bool for_each_piece(std::string_view word, Add add) const;

  std::string prefix_;
  std::size_t longest_word_;  // in characters
  WordTable ids_;
  WordTable continuation_ids_;  // by what follows the prefix
  std::int32_t unknown_;
};

}  // namespace levin::text
