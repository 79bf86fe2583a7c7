#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "levin/data.hpp"
#include "levin/token_store.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// How a corpus is cut into pretraining examples.
struct ExampleOptions {
  int sequence_length = 128;  ///< With `[CLS]` and `[SEP]`.
  bool next_sentence = true;  ///< Make pairs, half of them with a second part from another document.
  double mask_rate = 0.15;    ///< Of the chosen tokens 80% become `[MASK]`, 10% random, and 10% stay.
  bool whole_words = false;   ///< Choose all pieces of a word together.
  double short_rate = 0.1;    ///< The share of examples that get a random shorter length.
  bool always_mask = false;   ///< Make each chosen token `[MASK]`.

  /// Throws `InputError` for a value out of range.
  void check() const;
};

/// How the second part of an example relates to the first. The values are the model's classes.
enum class NextSentence : std::int8_t { no_pair = -1, follows = 0, random = 1 };

/// `[CLS] first [SEP]`, or `[CLS] first [SEP] second [SEP]`, with some tokens hidden.
struct MaskedText {
  std::vector<std::int32_t> ids;        ///< As the model sees them.
  std::vector<std::int32_t> types;      ///< 0 in the first part and 1 in the second.
  std::vector<std::int32_t> positions;  ///< Of the tokens to predict, ascending.
  std::vector<std::int32_t> targets;    ///< The true ids there.
  NextSentence next_sentence = NextSentence::no_pair;

  friend bool operator==(const MaskedText&, const MaskedText&) = default;
};

/// The text on one line, with each target as `{shown|true}`, and what its second part is.
std::string describe(const MaskedText& text, const Tokenizer& tokenizer);

/// Examples for `PretrainingModel`.
class PretrainingData : public Dataset {
 public:
  virtual MaskedText text(std::int64_t index, const Pass& pass) const = 0;

  /// The tokenizer that made the ids, if that is known.
  virtual const Tokenizer* tokenizer() const { return nullptr; }

  Example get(std::int64_t index, const Pass& pass) const final;

 protected:
  explicit PretrainingData(bool next_sentence) : next_sentence_(next_sentence) {}

 private:
  bool next_sentence_;
};

enum class Drawing : std::uint8_t {
  afresh,  ///< Each pass and seed cuts and masks the text in its own way.
  fixed,   ///< Always the same examples, so that validation figures can be compared.
};

/// Examples that are cut from a store as they are asked for. A pass has about as many tokens as the store.
/// Throws `InputError` if next-sentence pairs are wanted and cannot be made.
std::unique_ptr<PretrainingData> examples_of(const TokenStore& store, const ExampleOptions& options,
                                             Drawing drawing = Drawing::afresh);

/// The same for paths that name text, stores or TFRecord files. Text is tokenized below `cache`, or without
/// one into a temporary folder.
std::unique_ptr<PretrainingData> examples_of(const Corpus& corpus, const Tokenizer& tokenizer,
                                             const ExampleOptions& options,
                                             const std::filesystem::path& cache = {});

/// Writes `passes` passes over `examples`, shuffled together, as a TFRecord file of Google's BERT. Records
/// are padded to the lengths that `options` gives. Returns their number. Nobody gets to read the file who
/// cannot read the `sources` of the examples.
std::int64_t write_tfrecords(const PretrainingData& examples, const ExampleOptions& options, int passes,
                             std::uint64_t seed, const std::filesystem::path& file,
                             const std::stop_token& stop = {},
                             const std::vector<std::filesystem::path>& sources = {});

}  // namespace levin::tasks

#pragma GCC visibility pop
