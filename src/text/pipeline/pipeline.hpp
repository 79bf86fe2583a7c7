#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "text/pipeline/added_tokens.hpp"
#include "text/pipeline/description.hpp"
#include "text/pipeline/input_template.hpp"
#include "text/pipeline/normalizers.hpp"
#include "text/pipeline/pre_tokenizers.hpp"
#include "text/pipeline/word_model.hpp"

namespace levin::text {

class WordPiece;

/// Whether the letters of the five tokens in `SpecialIds` stand for those, as in a query, or are text.
enum class RoleTokens : std::uint8_t { are_text, are_tokens };

/// What stands behind a `Tokenizer`: added tokens, normalizers, pre-tokenizers, a model and a template, as in
/// Hugging Face's library. Threads may share one.
class Pipeline {
 public:
  /// Throws `InputError` for what it cannot follow.
  explicit Pipeline(Description description);
  ~Pipeline();

  static Tokenizer tokenizer(Description description);
  static const Pipeline& of(const Tokenizer& tokenizer) { return *tokenizer.pipeline_; }

  void append(std::string_view text, RoleTokens roles, std::vector<std::int32_t>& ids) const;
  std::vector<Token> locate(std::string_view text, RoleTokens roles) const;

  std::string decode(std::span<const std::int32_t> ids) const;
  bool continues_word(std::int32_t id) const;

  /// Its `tokens` have moved to `vocabulary()`, where the added ones follow them.
  const Description& description() const { return description_; }
  const Vocabulary& vocabulary() const { return vocabulary_; }
  std::span<const std::string> model_tokens() const { return vocabulary_.tokens().first(model_size_); }

  const SpecialIds& special() const { return special_; }
  const TokenizerOptions& options() const { return normalization_.effect; }
  const InputTemplate& input_template() const { return template_; }
  std::uint64_t fingerprint() const;

  /// Whether its tokens hold the space before them, so that "cat" and " cat" may have other ids.
  bool keeps_spaces() const { return !pre_tokenization_.space_mark.empty(); }

  /// Whether it has BERT's normalizer, pre-tokenizer and model.
  bool has_berts_stages() const { return has_berts_stages_; }

  /// Whether `Tokenizer(vocabulary(), options())` is the same in all things.
  bool is_plain_bert() const;

 private:
  class Pass;
  struct Workspace;

  // For the text as given, and for the normalized text.
  struct Finders {
    TokenFinder raw, normalized;
  };

  void build_model();
  void build_finders();
  bool cuts_as_plain_bert() const;
  const Finders& finders(RoleTokens roles) const {
    return roles == RoleTokens::are_text ? in_text_ : in_queries_;
  }

  // A workspace keeps the words that it has seen, so it serves again.
  std::unique_ptr<Workspace> borrow() const;
  void give_back(std::unique_ptr<Workspace> workspace) const;

  Description description_;
  std::size_t model_size_;
  Vocabulary vocabulary_;
  SpecialIds special_{};
  Normalization normalization_;
  PreTokenization pre_tokenization_;
  std::unique_ptr<WordModel> model_;
  const WordPiece* wordpiece_ = nullptr;  // `model_`, if it is one
  bool has_berts_stages_ = false;
  bool adds_only_brackets_ = true;  // each added token starts with "[", in the text as given
  InputTemplate template_;
  Finders in_text_, in_queries_;

  mutable std::mutex mutex_;
  mutable std::vector<std::unique_ptr<Workspace>> idle_;
};

}  // namespace levin::text
