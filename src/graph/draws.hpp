#pragma once

#include "levin/tensor.hpp"

namespace levin::graph {

/// Each element of a tensor draws `mix(row_seeds + offsets)`. Both broadcast to the tensor.
struct ElementDraws {
  Tensor row_seeds;  ///< From the seed and the key of the example or token.
  Tensor offsets;    ///< From the element's index in its row.
};

ElementDraws draws_for(const Tensor& x, const Tensor& seed);

}  // namespace levin::graph
