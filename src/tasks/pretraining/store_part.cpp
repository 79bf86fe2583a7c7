#include "tasks/pretraining/store_part.hpp"

#include <algorithm>

#include "core/checksum.hpp"

namespace levin::tasks {

StorePart::StorePart(const TokenStore& store)
    : StorePart(store,
                std::vector(store.sentence_count() > 0 ? 1 : 0, Sentences{0, store.sentence_count()})) {}

StorePart::StorePart(TokenStore store, std::vector<Sentences> runs)
    : store_(std::move(store)), runs_(std::move(runs)) {
  for (const auto [begin, end] : runs_) {
    offsets_.push_back(offsets_.back() + store_.tokens_before(end) - store_.tokens_before(begin));
    sentence_count_ += end - begin;
    document_count_ += store_.document_of(end - 1) - store_.document_of(begin) + 1;
  }
}

std::uint64_t StorePart::fingerprint() const {
  if (token_count() == store_.token_count()) return store_.fingerprint();
  return store_.fingerprint() ^ checksum(std::as_bytes(std::span(runs_)));
}

std::int64_t StorePart::token_at(std::int64_t offset) const {
  const auto run = std::ranges::upper_bound(offsets_, offset) - offsets_.begin() - 1;
  return store_.tokens_before(runs_.at(run).begin) + offset - offsets_[run];
}

std::int64_t StorePart::offset_of(std::int64_t sentence) const {
  const std::size_t run = run_holding(sentence);
  return offsets_[run] + store_.tokens_before(sentence) - store_.tokens_before(runs_[run].begin);
}

StorePart::Sentences StorePart::document_around(std::int64_t sentence) const {
  const Sentences run = runs_[run_holding(sentence)];
  const Sentences document = store_.document(store_.document_of(sentence));
  return {std::max(document.begin, run.begin), std::min(document.end, run.end)};
}

std::size_t StorePart::run_holding(std::int64_t sentence) const {
  return std::ranges::upper_bound(runs_, sentence, {}, &Sentences::begin) - runs_.begin() - 1;
}

}  // namespace levin::tasks
