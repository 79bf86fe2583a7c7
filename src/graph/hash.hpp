#pragma once

#include <cstdint>
#include <span>

#include "levin/tensor.hpp"

namespace levin::graph {

/// A hash of what `roots` compute. It is the same in whatever order the nodes were made, and constants count
/// only by their leading digits, so that it does not depend on the compiler or the C library.
std::uint64_t hash_of(std::span<const Tensor> roots);

}  // namespace levin::graph
