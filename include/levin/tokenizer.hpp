#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

/// The tokens of a WordPiece vocabulary, whose ids are their places. One that continues a word starts with
/// "##". Copies share the tokens.
class Vocabulary {
 public:
  explicit Vocabulary(std::vector<std::string> tokens);

  /// Reads a `vocab.txt`: one token a line.
  static Vocabulary load(const std::filesystem::path& file);
  void save(const std::filesystem::path& file) const;

  std::int32_t size() const;
  std::span<const std::string> tokens() const;

  /// Throws `InputError` for an id outside the vocabulary.
  const std::string& token(std::int32_t id) const;

  /// Of a token that is listed twice, the later id.
  std::optional<std::int32_t> find(std::string_view token) const;

  /// A hash of the tokens and their order.
  std::uint64_t fingerprint() const;

 private:
  friend class Tokenizer;
  struct Data;
  std::shared_ptr<const Data> data_;
};

/// How text is normalized before it is cut into pieces. The defaults are those of uncased BERT.
struct TokenizerOptions {
  bool cased = false;                 ///< Keep capitals.
  std::optional<bool> strip_accents;  ///< Unless set, accents go when capitals do.
  bool split_chinese = true;          ///< Make each Chinese character a word.

  bool strips_accents() const { return strip_accents.value_or(!cased); }
};

/// The ids of `[PAD]`, `[UNK]`, `[CLS]`, `[SEP]` and `[MASK]`.
struct SpecialIds {
  std::int32_t pad, unknown, cls, sep, mask;

  bool contains(std::int32_t id) const {
    return id == pad || id == unknown || id == cls || id == sep || id == mask;
  }
};

/// BERT's tokenizer. It gives the ids that Hugging Face's does, in any locale, and adds no `[CLS]` or
/// `[SEP]`. Text is UTF-8; other bytes are left out. Copies are cheap, and threads may share one.
class Tokenizer {
 public:
  /// Throws `InputError` if the vocabulary lacks one of the five special tokens.
  explicit Tokenizer(Vocabulary vocabulary, TokenizerOptions options = {});

  /// For a bare `vocab.txt`, which does not state its casing: one full of capitals is refused unless `cased`.
  static Tokenizer load(const std::filesystem::path& vocabulary_file, bool cased = false);

  /// For corpora and tables, in which the letters "[MASK]" are text like any other.
  std::vector<std::int32_t> encode(std::string_view text) const;

  /// The same, added to the end of `ids`.
  void append(std::string_view text, std::vector<std::int32_t>& ids) const;

  /// For what a user types, in which "[MASK]" and the other special tokens stand for their ids.
  std::vector<std::int32_t> encode_query(std::string_view text) const;

  /// The words that `ids` spell, with a space between each two.
  std::string decode(std::span<const std::int32_t> ids) const;

  /// Whether the token starts with "##".
  bool continues_word(std::int32_t id) const { return vocabulary_.token(id).starts_with("##"); }

  const Vocabulary& vocabulary() const { return vocabulary_; }
  const TokenizerOptions& options() const { return options_; }
  const SpecialIds& special() const { return special_; }

  /// A hash of the vocabulary and the options: tokenizers that share it give the same ids.
  std::uint64_t fingerprint() const;

 private:
  Vocabulary vocabulary_;
  TokenizerOptions options_;
  SpecialIds special_;
};

}  // namespace levin

#pragma GCC visibility pop
