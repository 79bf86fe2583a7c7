#pragma once

#include <optional>

#include "tasks/pretraining/store_part.hpp"

namespace levin::tasks {

struct DividedStore {
  StorePart train;
  std::optional<StorePart> held_out;  ///< There is none if no sentence can be spared.
};

/// The share of a corpus of so many tokens that gives a steady loss, and that training hardly misses.
double usual_held_out_share(std::int64_t tokens);

/// Holds out up to `share` of the tokens: whole documents, or the ends of documents if those are too long.
/// Copies of a document stay on one side. The choice depends on the text alone, and not on a seed.
DividedStore hold_out(const TokenStore& store, double share);

/// The documents of `store` that `other` has no copy of.
StorePart documents_not_in(const TokenStore& other, const TokenStore& store);

}  // namespace levin::tasks
