#pragma once

#include <vector>

#include "graph/node.hpp"
#include "levin/model.hpp"
#include "nn/trace.hpp"
#include "onnx/size.hpp"

/// Levin's graphs have static shapes. So a model is traced at several sizes, with one example to a row, and
/// the numbers in which those graphs differ become functions of the size.
namespace levin::onnx {

struct FreeNode {
  graph::NodePtr node;        ///< Of the first trace.
  std::vector<Sizes> shapes;  ///< Of its results.
  Size number;                ///< A slice's start, or a splat's value if that is not fixed. Else 0.
};

struct FreeGraph {
  nn::BatchInputs batch;
  std::vector<Tensor> outputs;
  std::vector<FreeNode> nodes;  ///< Operands come before their users.
};

/// Its only fused operations are those that ONNX has a faster form for than their decomposition.
FreeGraph trace_with_free_sizes(const Model& model, const Example& example, bool int8);

}  // namespace levin::onnx
