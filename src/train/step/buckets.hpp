#pragma once

#include <vector>

#include "graph/backend.hpp"

namespace levin::train {

/// One collective of op_table.inc on each of `tensors`, none of which may depend on the result for another.
/// Small ones share a collective, in the order in which they are computed, so each bucket can leave once it
/// is full.
std::vector<Tensor> exchange_in_buckets(graph::Op collective, const std::vector<Tensor>& tensors,
                                        const graph::BackendTraits& traits);

}  // namespace levin::train
