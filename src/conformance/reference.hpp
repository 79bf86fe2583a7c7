#pragma once

#include <span>
#include <vector>

#include "levin/tensor.hpp"

namespace levin::conformance {

using Values = std::vector<double>;

/// Computes `outputs` from the values of `inputs`, in 64 bits and by the plainest means. Fused operations
/// go through their decompositions. Only a cast to `bf16` rounds.
std::vector<Values> evaluate(std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                             std::span<const Values> input_values);

Values values_of(const Array& array);

/// One element of the result, from those of up to three operands.
double elementwise_result(const graph::Node& node, double a, double b, double c);

}  // namespace levin::conformance
