#pragma once

#include "pjrt/mlir_text.hpp"

/// The StableHLO of convolution and pooling. Each serves the operation and its gradients.
namespace levin::pjrt {

Value lower_convolution(MlirText& text, const graph::Node& node, const Values& operands);
Value lower_max_pool(MlirText& text, const graph::Node& node, const Values& operands);

}  // namespace levin::pjrt
