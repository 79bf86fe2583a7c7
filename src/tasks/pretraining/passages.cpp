#include "tasks/pretraining/passages.hpp"

#include <algorithm>
#include <cstdlib>

namespace levin::tasks {
namespace {

// A sentence, and the document around it.
struct Place {
  std::int64_t sentence;
  TokenStore::Sentences document;
};

std::int64_t sentence_holding(const TokenStore& store, std::int64_t token) {
  std::int64_t low = 0;
  std::int64_t high = store.sentence_count();
  while (high - low > 1) {
    const std::int64_t middle = low + (high - low) / 2;
    (store.tokens_before(middle) <= token ? low : high) = middle;
  }
  return low;
}

Place place_of(const StorePart& part, std::int64_t token) {
  const std::int64_t sentence = sentence_holding(part.store(), token);
  return {sentence, part.document_around(sentence)};
}

// From the start of the sentence to the end of its document.
TokenRange rest_from(const TokenStore& store, const Place& place) {
  return {store.tokens_before(place.sentence), store.tokens_before(place.document.end)};
}

bool has_boundary(const Place& place) { return place.document.end - place.document.begin > 1; }

// The sentence that starts nearest to a token, other than a document's first, unless there is no other.
Place boundary_near(const StorePart& part, std::int64_t token) {
  const TokenStore& store = part.store();
  Place place = place_of(part, token);
  if (!has_boundary(place)) return place;
  const bool in_later_half =
      2 * (token - store.tokens_before(place.sentence)) >= store.sentence_length(place.sentence);
  place.sentence =
      std::clamp(place.sentence + (in_later_half ? 1 : 0), place.document.begin + 1, place.document.end - 1);
  return place;
}

// A boundary in another document, found as the true one is. Were it ever the start of a document, a title
// would give the label away, so that is the last resort.
Place boundary_elsewhere(const StorePart& part, TokenStore::Sentences document, Draws& draws) {
  constexpr int kAttempts = 16;
  const std::int64_t skip_from = part.offset_of(document.begin);
  const std::int64_t skipped =
      part.store().tokens_before(document.end) - part.store().tokens_before(document.begin);
  for (int attempt = 1;; ++attempt) {
    const std::int64_t offset = draws.below(part.token_count() - skipped);
    const Place place = boundary_near(part, part.token_at(offset < skip_from ? offset : offset + skipped));
    if (has_boundary(place) || attempt == kAttempts) return place;
  }
}

// The whole sentences before a boundary that fit in `wish` tokens. If none does, the last one, cut to
// `limit`.
TokenRange text_before(const TokenStore& store, const Place& boundary, std::int64_t wish,
                       std::int64_t limit) {
  const std::int64_t end = store.tokens_before(boundary.sentence);
  std::int64_t first = boundary.sentence - 1;
  while (first > boundary.document.begin && end - store.tokens_before(first - 1) <= wish) --first;
  return {std::max(store.tokens_before(first), end - limit), end};
}

}  // namespace

Passage single_passage(const StorePart& part, std::int64_t anchor, std::int64_t length) {
  const TokenStore& store = part.store();
  const Place place = place_of(part, anchor);
  TokenRange text = rest_from(store, place);
  // The middle of a very long sentence must be seen too.
  if (anchor - text.begin > length / 2 && text.size() > length) text.begin = anchor;
  text.end = std::min(text.end, text.begin + length);
  // Near the end of a document, earlier sentences fill the room.
  for (std::int64_t sentence = place.sentence - 1; sentence >= place.document.begin; --sentence) {
    if (text.end - store.tokens_before(sentence) > length) break;
    text.begin = store.tokens_before(sentence);
  }
  return {.first = text};
}

std::optional<Passage> pair_passage(const StorePart& part, std::int64_t anchor, std::int64_t length,
                                    std::int64_t reach, Draws& draws) {
  const TokenStore& store = part.store();
  const Place boundary = boundary_near(part, anchor);
  const TokenRange sequel = rest_from(store, boundary);
  if (!has_boundary(boundary) || std::abs(sequel.begin - anchor) > reach) return std::nullopt;
  const TokenRange impostor = rest_from(store, boundary_elsewhere(part, boundary.document, draws));

  // Whichever of the two is taken is cut to a length that both can give.
  const std::int64_t available = std::min(sequel.size(), impostor.size());
  const std::int64_t wish = std::max(1 + draws.below(length - 1), length - available);
  const TokenRange first = text_before(store, boundary, wish, std::max(wish, length / 2));
  const std::int64_t second_size = std::min(available, length - first.size());

  const bool follows = draws.below(2) == 0;
  const std::int64_t start = follows ? sequel.begin : impostor.begin;
  return Passage{first, {start, start + second_size}, follows ? NextSentence::follows : NextSentence::random};
}

void append_tokens(const TokenStore& store, TokenRange range, std::vector<std::int32_t>& ids) {
  const std::int64_t first = sentence_holding(store, range.begin);
  std::vector<std::int32_t> sentences;
  for (std::int64_t sentence = first; store.tokens_before(sentence) < range.end; ++sentence) {
    store.append_sentence(sentence, sentences);
  }
  const auto begin = sentences.begin() + (range.begin - store.tokens_before(first));
  ids.insert(ids.end(), begin, begin + range.size());
}

}  // namespace levin::tasks
