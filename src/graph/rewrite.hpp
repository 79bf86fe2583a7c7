#pragma once

#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "graph/node.hpp"

/// Functions from a graph to a graph. Each takes the graph's roots and returns what stands for them, and
/// keeps the inputs that it does not replace. Keys do not survive, so rewrite only after tracing.
namespace levin::graph {

/// Gets a node and what its operands have become. Returns its new results, or none to keep the operation.
using Rule = std::function<std::vector<Tensor>(const NodePtr& node, const std::vector<Tensor>& operands)>;

std::vector<Tensor> rewrite(std::span<const Tensor> roots, const Rule& rule);

/// The operation of `node` on other operands.
std::vector<Tensor> reapply(const Node& node, std::vector<Tensor> operands);

/// Puts the second of each pair in the place of the first, which has the same type. Nodes with a serial up to
/// `last_kept` stay, and the later ones are made anew in their order. So a replacement may be made of what it
/// replaces.
std::vector<Tensor> substitute(std::span<const Tensor> roots,
                               std::span<const std::pair<Tensor, Tensor>> pairs, std::uint64_t last_kept = 0);

/// Gives every product, those inside fused operations too, `bf16` operands. Sums stay in 32 bits. Apply it
/// after `gradients`, so that it covers the backward pass. GELU becomes `coarse`, which is still far
/// finer than such a product.
std::vector<Tensor> use_bf16_products(std::span<const Tensor> roots);

/// The same in `f16`, beside which GELU stays exact.
std::vector<Tensor> use_f16_products(std::span<const Tensor> roots);

/// Moves the transposes between convolutions through what lies between them, until they cancel. Apply it
/// before `gradients`.
std::vector<Tensor> keep_channels_last(std::span<const Tensor> roots);

/// Makes `gradients` compute most activations of `objective` again, one stretch at a time. Activations are
/// what depends both on `weights` and on other inputs.
std::vector<Tensor> recompute_activations(std::span<const Tensor> gradients, const Tensor& objective,
                                          std::span<const Tensor> weights);

/// The right operand of a product of two matrices, where that is some rows of a fixed input, perhaps rounded.
struct FixedFactor {
  Tensor input;
  std::int64_t first_row = 0;
};

std::optional<FixedFactor> fixed_factor(const Node& node, std::span<const Tensor> fixed_inputs);

/// Makes such `f32` products int8, but for the last one on the way to a root, and GELU `coarse`.
std::vector<Tensor> use_int8_products(std::span<const Tensor> roots, std::span<const Tensor> fixed_inputs);

/// Where only some rows of a value are ever taken, computes just those. Apply it before `gradients`.
std::vector<Tensor> skip_unread_rows(std::span<const Tensor> roots);

/// Makes attention `flash_attention` where it is in `bf16` and has neither dropout nor a bias. The kernel's
/// own dropout could not be resumed.
std::vector<Tensor> use_flash_attention(std::span<const Tensor> roots);

/// Replaces each fused operation with primitives.
std::vector<Tensor> decompose(std::span<const Tensor> roots);
std::vector<Tensor> decompose_except(std::span<const Tensor> roots, std::span<const Op> kept);

/// Merges equal work and drops work without effect, `stop_gradient` included. Back ends call it first.
std::vector<Tensor> simplify(std::span<const Tensor> roots);

}  // namespace levin::graph
