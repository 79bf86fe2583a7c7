#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "levin/corpus.hpp"
#include "levin/tokenizer.hpp"

#pragma GCC visibility push(default)

namespace levin {

/// A tokenized corpus in a folder, mapped into memory: documents of sentences of ids, none of them empty.
/// Copies share the mapping, and threads may share one.
class TokenStore {
 public:
  /// The sentences [begin, end), which are numbered through the whole store.
  struct Sentences {
    std::int64_t begin, end;
  };

  /// Opens a store. Throws `InputError` if it is unfinished, damaged or of a newer format.
  explicit TokenStore(const std::filesystem::path& folder);

  /// Tokenizes `corpus` into `folder`. If that holds a store of the same text and tokenizer, its finished
  /// shards are kept; another store is replaced. A folder with other files in it is refused.
  static TokenStore prepare(const Corpus& corpus, const Tokenizer& tokenizer,
                            const std::filesystem::path& folder);

  /// The ids of `corpus`, whose paths name either text or stores. Text is prepared in a folder of its own
  /// below `cache`, unless it is there already. A store that another tokenizer made is refused.
  static TokenStore open_or_prepare(const Corpus& corpus, const Tokenizer& tokenizer,
                                    const std::filesystem::path& cache);

  /// Whether `path` is the folder of a store, finished or not.
  static bool exists(const std::filesystem::path& path);

  std::int64_t document_count() const;
  std::int64_t sentence_count() const;
  std::int64_t token_count() const;

  Sentences document(std::int64_t index) const;

  /// The document that holds a sentence.
  std::int64_t document_of(std::int64_t sentence) const;

  /// The number of tokens before a sentence. `sentence_count()` is a valid argument too.
  std::int64_t tokens_before(std::int64_t sentence) const;

  std::int64_t sentence_length(std::int64_t sentence) const {
    return tokens_before(sentence + 1) - tokens_before(sentence);
  }

  /// Adds a sentence's ids to the end of `ids`.
  void append_sentence(std::int64_t sentence, std::vector<std::int32_t>& ids) const;

  /// The tokenizer that made the store, which keeps a copy of its vocabulary.
  const Tokenizer& tokenizer() const;

  /// A hash of the ids and their bounds. Paths, dates, compression and threads do not change it.
  std::uint64_t fingerprint() const;

 private:
  struct Data;
  explicit TokenStore(std::shared_ptr<const Data> data);

  std::shared_ptr<const Data> data_;
};

}  // namespace levin

#pragma GCC visibility pop
