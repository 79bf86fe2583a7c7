#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/node.hpp"

/// `flash_attention` and its gradient, as the custom calls that XLA's CUDA plugin hands to cuDNN.
namespace levin::pjrt {

inline constexpr std::string_view kCudnnTargetPrefix = "__cudnn$fmha";

struct CudnnCall {
  /// Those of the node, in the call's order.
  std::vector<int> operands;

  /// The node's results, with the heads before the length in those of four axes. A workspace follows them.
  std::vector<graph::Type> results;

  std::string attributes;
};

CudnnCall cudnn_call(const graph::Node& node);

}  // namespace levin::pjrt
