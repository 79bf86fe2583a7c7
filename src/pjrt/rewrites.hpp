#pragma once

#include <span>
#include <vector>

#include "levin/tensor.hpp"

/// Rewrites of a graph that suit it to XLA.
namespace levin::pjrt {

/// Does what is done to each row of [a, b, width] on [a x b, width], the shape of products and norms. After
/// `simplify`, no reshape is left along a residual stream.
///
/// XLA's GPU compiler fuses such a stream into a norm's Triton kernel, and carries a tile's indices through
/// each reshape as a formula, which every round trip makes several times as long. It would not get through
/// BERT-tiny.
std::vector<Tensor> flatten_rows(std::span<const Tensor> roots);

/// Has a product of `bf16` operands give `bf16` too, as under PyTorch's autocast, if another product follows
/// from it. So a model's results, and gradients that go straight to the optimizer, keep 32 bits. It takes
/// primitives.
std::vector<Tensor> round_products(std::span<const Tensor> roots);

}  // namespace levin::pjrt
