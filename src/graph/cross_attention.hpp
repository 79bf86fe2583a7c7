#pragma once

#include "levin/tensor.hpp"

namespace levin::graph {

struct CrossAttentionSettings {
  int heads = 1;
  Tensor mask;  ///< Of the keys: false or zero at those that stay hidden. It may be left out.
  double dropout = 0;
  Tensor seed;
};

/// What `CrossAttention` does after its projections, which have one width.
Tensor cross_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                       const CrossAttentionSettings& settings);

}  // namespace levin::graph
