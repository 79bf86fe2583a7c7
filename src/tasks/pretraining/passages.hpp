#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "levin/tasks/masked_text.hpp"
#include "tasks/pretraining/draws.hpp"
#include "tasks/pretraining/store_part.hpp"

namespace levin::tasks {

/// The tokens [begin, end), numbered through a whole store.
struct TokenRange {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  std::int64_t size() const { return end - begin; }
};

/// Where the text of one example comes from.
struct Passage {
  TokenRange first;
  TokenRange second;  ///< Empty unless it is a pair.
  NextSentence next_sentence = NextSentence::no_pair;
};

/// Text of one document from about the token `anchor` on, of at most `length` tokens.
Passage single_passage(const StorePart& part, std::int64_t anchor, std::int64_t length);

/// Two parts of at most `length` tokens together, which meet at a sentence boundary near the token `anchor`,
/// or nothing if its document has no boundary within `reach`. Both lengths are settled before the label is
/// drawn, so they tell nothing about it. The part must have several documents.
std::optional<Passage> pair_passage(const StorePart& part, std::int64_t anchor, std::int64_t length,
                                    std::int64_t reach, Draws& draws);

void append_tokens(const TokenStore& store, TokenRange range, std::vector<std::int32_t>& ids);

}  // namespace levin::tasks
