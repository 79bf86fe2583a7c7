#pragma once

#include <vector>

#include "levin/onnx.hpp"
#include "onnx/free_graph.hpp"
#include "onnx/values.hpp"

namespace levin::onnx {

inline constexpr const char* kMaskInput = "attention_mask";

/// How an input or an output has a type.
ElementType port_type_of(DType dtype);

/// Declares the graph's inputs, and makes of them what packing would: a value for each of
/// `all_fields(layout)`.
std::vector<Value> write_batch_inputs(Values& graph, const FreeGraph& traced, const OnnxOptions& options);

}  // namespace levin::onnx
