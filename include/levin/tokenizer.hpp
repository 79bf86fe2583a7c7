#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace levin::text {
class Pipeline;
}

#pragma GCC visibility push(default)

namespace levin {

/// Tokens, whose ids are their places. In WordPiece, one that continues a word starts with "##". Copies share
/// the tokens.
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

  /// A hash of the tokens and their order.
  std::uint64_t fingerprint() const;

 private:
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

/// The ids of `[PAD]`, `[UNK]`, `[CLS]`, `[SEP]` and `[MASK]`, or of the tokens with their roles, such as
/// `<s>`. It is -1 for one that a tokenizer lacks.
struct SpecialIds {
  std::int32_t pad, unknown, cls, sep, mask;

  bool contains(std::int32_t id) const {
    return id == pad || id == unknown || id == cls || id == sep || id == mask;
  }
};

/// A token, and the part [start, end) of a text that it stands for, in code points.
struct Token {
  std::int32_t id, start, end;

  friend bool operator==(const Token&, const Token&) = default;
};

/// One text or two as a model takes them, such as `[CLS] first [SEP] second [SEP]`.
struct ModelInput {
  std::vector<std::int32_t> ids;
  std::vector<std::int32_t> types;
  bool truncated = false;
};

/// The end of a text that is cut off when it is too long.
enum class TruncationSide : std::uint8_t { left, right };

/// Cuts text into the ids that Hugging Face's tokenizers give, in any locale. `models::load_tokenizer` reads
/// a model's, be it WordPiece, BPE or Unigram. Text is UTF-8; other bytes are left out. Copies are cheap, and
/// threads may share one.
class Tokenizer {
 public:
  /// BERT's tokenizer. Throws `InputError` if the vocabulary lacks one of the five special tokens.
  explicit Tokenizer(Vocabulary vocabulary, TokenizerOptions options = {});

  /// For a bare `vocab.txt`, which does not state its casing: one full of capitals is refused unless `cased`.
  static Tokenizer load(const std::filesystem::path& vocabulary_file, bool cased = false);

  /// The letters of the five tokens in `SpecialIds` are text like any other, as they are in a corpus.
  /// Other added tokens, such as "[E1]", stand for their ids. It adds no `[CLS]` or `[SEP]`.
  std::vector<std::int32_t> encode(std::string_view text) const;

  /// The same, added to the end of `ids`.
  void append(std::string_view text, std::vector<std::int32_t>& ids) const;

  /// A copy that reads "[MASK]" and the other special tokens as their ids, as transformers does with what a
  /// model is given. It follows `split_special_tokens`. This choice is not saved with a model.
  Tokenizer with_special_tokens(bool reads_them = true) const;
  bool reads_special_tokens() const { return reads_special_tokens_; }

  /// The tokens of `encode`, each with its place in `text`.
  std::vector<Token> encode_with_offsets(std::string_view text) const;

  /// Puts the ids of one text or two into the tokenizer's template. To fit `max_length`, the longer is cut
  /// first, at the tokenizer's own side unless one is given.
  ModelInput model_input(std::span<const std::int32_t> first,
                         std::optional<std::span<const std::int32_t>> second = std::nullopt,
                         int max_length = std::numeric_limits<int>::max(),
                         std::optional<TruncationSide> side = std::nullopt) const;

  /// The text that `ids` spell. WordPiece puts a space between each two words.
  std::string decode(std::span<const std::int32_t> ids) const;

  /// Whether the token starts with "##" or, where tokens hold the space before them, has none.
  bool continues_word(std::int32_t id) const;

  const Vocabulary& vocabulary() const;
  const TokenizerOptions& options() const;
  const SpecialIds& special() const;

  /// A hash of the vocabulary and the settings: tokenizers that share it `encode` alike.
  std::uint64_t fingerprint() const;

 private:
  friend class text::Pipeline;
  explicit Tokenizer(std::shared_ptr<const text::Pipeline> pipeline);

  std::shared_ptr<const text::Pipeline> pipeline_;
  bool reads_special_tokens_ = false;
};

}  // namespace levin

#pragma GCC visibility pop
