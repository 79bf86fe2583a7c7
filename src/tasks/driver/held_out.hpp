#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "levin/tasks/inference.hpp"

namespace levin::tasks {

/// What a held-out part should have its share of.
struct Strata {
  std::vector<double> targets;  ///< Each row's class or amount; or none, if all rows are alike.
  bool are_amounts = false;     ///< Each tenth of the sorted amounts then counts as a class.
};

/// It is the same for texts that give the same tokens.
std::uint64_t hash_of(const Text& text, const Tokenizer& tokenizer);

/// Which rows to validate on: `fraction` of each stratum, by the lowest `hashes`. Rows with one hash stay
/// together, and the choice does not depend on their order. Throws `InputError` if that leaves none.
///
/// Rows that the model `has_seen` are never held, and then at most half of the others are, which may be none.
std::vector<bool> rows_to_hold(std::span<const std::uint64_t> hashes, const Strata& strata, double fraction,
                               const std::vector<bool>& has_seen = {});

}  // namespace levin::tasks
