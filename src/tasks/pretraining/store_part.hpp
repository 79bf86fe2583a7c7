#pragma once

#include <cstdint>
#include <vector>

#include "levin/token_store.hpp"

namespace levin::tasks {

/// Some of a store's sentences. Tokens and sentences keep their numbers in the store; an offset counts only
/// the part's tokens.
class StorePart {
 public:
  using Sentences = TokenStore::Sentences;

  /// The whole store.
  explicit StorePart(const TokenStore& store);
  /// `runs` ascend, and none is empty.
  StorePart(TokenStore store, std::vector<Sentences> runs);

  const TokenStore& store() const { return store_; }
  std::int64_t token_count() const { return offsets_.back(); }
  std::int64_t sentence_count() const { return sentence_count_; }
  std::int64_t document_count() const { return document_count_; }

  /// The store's, if the part is all of it.
  std::uint64_t fingerprint() const;

  std::int64_t token_at(std::int64_t offset) const;
  /// Of the first token of one of the part's sentences.
  std::int64_t offset_of(std::int64_t sentence) const;

  /// What the part has of the document around one of its sentences.
  Sentences document_around(std::int64_t sentence) const;

 private:
  std::size_t run_holding(std::int64_t sentence) const;

  TokenStore store_;
  std::vector<Sentences> runs_;
  std::vector<std::int64_t> offsets_{0};  // Of each run, and of the end.
  std::int64_t sentence_count_ = 0;
  std::int64_t document_count_ = 0;
};

}  // namespace levin::tasks
