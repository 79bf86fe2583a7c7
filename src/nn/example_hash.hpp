#pragma once

#include <cstdint>
#include <span>

#include "levin/data.hpp"

/// Hashes of examples. Runs store them, so they must not change.
namespace levin::nn {

std::uint64_t hash_of(std::span<const Example> examples);

/// Of all examples, or of a sample from all over a dataset that is too large to read before each run.
std::uint64_t hash_of(const Dataset& data, const Pass& pass);

}  // namespace levin::nn
