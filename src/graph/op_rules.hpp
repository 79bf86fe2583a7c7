#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "graph/internal_ops.hpp"
#include "graph/node.hpp"

/// What the passes over a graph know of each operation. op_table.inc has a row of these for each.
namespace levin::graph {

/// One step of the backward pass: from the cotangent `dy` of a node's result `y` to that of its operand `x`.
struct Backward {
  const Node& node;
  int index;  ///< Of `x` among the operands.
  const Tensor& x;
  const Tensor& y;
  const Tensor& dy;

  const Tensor& operand(int other) const { return node.operands[other]; }
};

using GradientRule = Tensor (*)(const Backward&);
using KeyRule = Tensor (*)(const Node&);
using Decomposition = std::vector<Tensor> (*)(const std::vector<Tensor>& operands, const Attributes&);
using FlopsRule = std::int64_t (*)(const Node&);

enum class OpKind : std::uint8_t { leaf, elementwise, collective, other };

struct OpRules {
  OpKind kind = OpKind::other;

  /// The StableHLO operation with the same operands and no attribute. Else pjrt/stablehlo.cpp has a case.
  std::string_view stablehlo;

  /// One of these two. The second is for a node that computes its first operands' gradients together.
  GradientRule gradient = nullptr;
  std::vector<Tensor> (*joint_gradients)(const Node& node, const Tensor& y, const Tensor& dy) = nullptr;

  /// The result's keys (see keys.hpp). It is asked only if an operand has some.
  KeyRule keys = nullptr;

  /// Of a fused operation: its results from simpler ones. This is its form on PJRT devices, and the reference
  /// for its CPU kernel.
  Decomposition decompose = nullptr;

  /// The operands that go into matrix products, and the multiplications and additions in those.
  std::vector<int> product_operands;
  FlopsRule flops = nullptr;
};

const OpRules& rules_of(Op op);

/// For a fused operation that a gradient or a rewrite adds after tracing. It needs no gradient and no keys.
OpRules added_later(Decomposition decompose, std::vector<int> product_operands = {},
                    FlopsRule flops = nullptr);
OpRules fused_elementwise(GradientRule gradient, Decomposition decompose);

// gradient_rules.cpp

/// Throws. It suits a result that is no float, and one that is a gradient itself.
Tensor no_gradient(const Backward& b);

/// For a choice between two operands, of which the one at `first` is taken where `condition` holds.
Tensor chosen_gradient(const Backward& b, const Tensor& condition, int first);

Tensor broadcast_gradient(const Backward& b);
Tensor reshape_gradient(const Backward& b);
Tensor transpose_gradient(const Backward& b);
Tensor slice_gradient(const Backward& b);
Tensor concatenate_gradient(const Backward& b);
Tensor take_gradient(const Backward& b);
Tensor sum_gradient(const Backward& b);
Tensor max_gradient(const Backward& b);
Tensor scatter_add_gradient(const Backward& b);
Tensor matmul_gradient(const Backward& b);

/// Adds a node of the operation `op` on `operands`, with the attributes of `forward`. Its results are
/// `leading` and then the gradients of the first three operands of `forward`, which are returned.
std::vector<Tensor> add_gradient_node(Op op, const Node& forward, std::vector<Tensor> operands,
                                      std::vector<Type> leading = {});

// keys.cpp

Tensor no_keys(const Node& node);
Tensor first_operand_keys(const Node& node);
Tensor elementwise_keys(const Node& node);
Tensor reshape_keys(const Node& node);
Tensor transpose_keys(const Node& node);
Tensor slice_keys(const Node& node);
Tensor concatenate_keys(const Node& node);
Tensor take_keys(const Node& node);
Tensor image_keys(const Node& node);
Tensor top_indices_keys(const Node& node);
Tensor reduce_keys(const Node& node);
Tensor matmul_keys(const Node& node);

/// The keys of what is left of `x` when `axis` is summed away.
Tensor reduced_keys(const Tensor& x, int axis);

// fused/

OpRules mix_rules();
OpRules dropout_rules();
OpRules gelu_rules();
OpRules gelu_gradient_rules();
OpRules sum_of_squares_rules();
OpRules layer_norm_rules();
OpRules layer_norm_gradient_rules();
OpRules attention_rules();
OpRules attention_gradient_rules();
OpRules flash_attention_rules();
OpRules flash_attention_gradient_rules();
OpRules linear_cross_entropy_rules();
OpRules linear_cross_entropy_gradient_rules();
OpRules convolution_rules();
OpRules convolution_input_gradient_rules();
OpRules convolution_weight_gradient_rules();
OpRules max_pool_rules();
OpRules max_pool_gradient_rules();
OpRules lstm_rules();
OpRules lstm_gradient_rules();
OpRules quantize_rules();
OpRules int8_matmul_rules();

}  // namespace levin::graph
