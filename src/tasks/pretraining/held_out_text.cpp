#include "tasks/pretraining/held_out_text.hpp"

#include <algorithm>
#include <cmath>
#include <queue>
#include <span>
#include <unordered_map>
#include <utility>

#include "core/checksum.hpp"

namespace levin::tasks {
namespace {

using Sentences = TokenStore::Sentences;
using Copies = std::vector<Sentences>;  // Of one document.

struct Candidate {
  std::uint64_t key;
  std::int64_t document;

  auto operator<=>(const Candidate&) const = default;
};

// A few sentences tell documents apart, so a large store need not be read whole.
std::uint64_t key_of(const TokenStore& store, Sentences document, std::vector<std::int32_t>& ids) {
  ids.assign(1, static_cast<std::int32_t>(document.end - document.begin));
  for (const std::int64_t sentence : {document.begin, (document.begin + document.end) / 2, document.end - 1})
    store.append_sentence(sentence, ids);
  return checksum(std::as_bytes(std::span(ids)));
}

// The documents with the lowest keys, in that order, each with all its copies.
std::vector<Copies> first_by_key(const TokenStore& store, std::int64_t count) {
  std::priority_queue<Candidate> lowest;
  std::vector<std::int32_t> ids;
  for (std::int64_t document = 0; document < store.document_count(); ++document) {
    lowest.push({key_of(store, store.document(document), ids), document});
    if (std::ssize(lowest) > count) lowest.pop();
  }
  std::vector<Copies> documents;
  for (std::optional<std::uint64_t> key; !lowest.empty(); lowest.pop()) {
    if (std::exchange(key, lowest.top().key) != lowest.top().key) documents.emplace_back();
    documents.back().push_back(store.document(lowest.top().document));
  }
  std::ranges::reverse(documents);
  // The highest key may have further copies.
  if (store.document_count() > count) documents.pop_back();
  return documents;
}

std::int64_t tokens_in(const TokenStore& store, std::span<const Sentences> runs) {
  std::int64_t tokens = 0;
  for (const auto [begin, end] : runs) tokens += store.tokens_before(end) - store.tokens_before(begin);
  return tokens;
}

std::vector<Sentences> whole_documents(const TokenStore& store, std::span<const Copies> documents,
                                       std::int64_t wanted) {
  constexpr std::int64_t kLeastDocuments = 4;  // Losses differ by topic.
  std::vector<Sentences> runs;
  std::int64_t left = wanted;
  for (const Copies& copies : documents) {
    const std::int64_t tokens = tokens_in(store, copies);
    if (tokens > std::min(left, wanted / kLeastDocuments)) continue;
    std::ranges::copy(copies, std::back_inserter(runs));
    left -= tokens;
  }
  return runs;
}

// The last sentences that have at most `tokens` together.
Sentences end_of(const TokenStore& store, Sentences document, std::int64_t tokens) {
  const std::int64_t end = store.tokens_before(document.end);
  std::int64_t begin = document.end;
  while (begin > document.begin && end - store.tokens_before(begin - 1) <= tokens) --begin;
  return {begin, document.end};
}

// Where documents are few, each keeps its first sentence to train on.
std::vector<Sentences> document_ends(const TokenStore& store, std::span<const Copies> documents,
                                     std::int64_t wanted) {
  constexpr std::int64_t kUsualDocuments = 8;
  const std::int64_t most_of_one = wanted / std::min(store.document_count(), kUsualDocuments);
  const bool spares_documents = store.document_count() > kUsualDocuments;
  std::vector<Sentences> runs;
  std::int64_t left = wanted;
  for (const Copies& copies : documents) {
    // A document gives its last sentence even if that is longer than its share.
    const std::int64_t last_sentence = store.sentence_length(copies.front().end - 1);
    const std::int64_t tokens = std::min(std::max(most_of_one, last_sentence), left / std::ssize(copies));
    for (Sentences document : copies) {
      if (!spares_documents) ++document.begin;
      const Sentences run = end_of(store, document, tokens);
      if (run.begin < run.end) runs.push_back(run);
      left -= tokens_in(store, {&run, 1});
    }
  }
  return runs;
}

// A document's end repeats the names and topics of its start, so it is far easier than new text.
std::vector<Sentences> choose_runs(const TokenStore& store, std::int64_t wanted) {
  const std::vector<Copies> documents = first_by_key(store, wanted + 1);
  std::vector<Sentences> runs = whole_documents(store, documents, wanted);
  if (2 * tokens_in(store, runs) < wanted) runs = document_ends(store, documents, wanted);
  std::ranges::sort(runs, {}, &Sentences::begin);
  return runs;
}

std::vector<Sentences> runs_between(const std::vector<Sentences>& runs, std::int64_t sentences) {
  std::vector<Sentences> between;
  std::int64_t begin = 0;
  for (const Sentences run : runs) {
    if (begin < run.begin) between.push_back({begin, run.begin});
    begin = run.end;
  }
  if (begin < sentences) between.push_back({begin, sentences});
  return between;
}

}  // namespace

double usual_held_out_share(std::int64_t tokens) {
  const auto all = static_cast<double>(std::max<std::int64_t>(tokens, 1));
  return std::min(std::clamp(0.02 * all, 32768.0, 262144.0) / all, 0.1);
}

DividedStore hold_out(const TokenStore& store, double share) {
  const std::int64_t wanted = std::llround(share * static_cast<double>(store.token_count()));
  std::vector<Sentences> runs = wanted > 0 ? choose_runs(store, wanted) : std::vector<Sentences>();
  if (runs.empty()) return {.train = StorePart(store)};
  StorePart train(store, runs_between(runs, store.sentence_count()));
  return {std::move(train), StorePart(store, std::move(runs))};
}

StorePart documents_not_in(const TokenStore& other, const TokenStore& store) {
  std::vector<std::int32_t> ids;
  std::unordered_map<std::uint64_t, Copies> by_key;
  for (std::int64_t i = 0; i < store.document_count(); ++i)
    by_key[key_of(store, store.document(i), ids)].push_back(store.document(i));
  for (std::int64_t i = 0; i < other.document_count() && !by_key.empty(); ++i)
    by_key.erase(key_of(other, other.document(i), ids));
  std::vector<Sentences> runs;
  for (const auto& [key, copies] : by_key) std::ranges::copy(copies, std::back_inserter(runs));
  std::ranges::sort(runs, {}, &Sentences::begin);
  return {store, std::move(runs)};
}

}  // namespace levin::tasks
