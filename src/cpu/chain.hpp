#pragma once

#include <span>
#include <vector>

#include "cpu/stage_io.hpp"

/// Between two attentions, all of an encoder's work treats each row alone. A chain takes a block of rows
/// through all of it on one thread: products, bias, activation, residual, norm and quantization. What lies
/// between them stays in that thread's cache, and the threads meet only at the end.
namespace levin::cpu {

/// Joins such stages around the products by packed weights, where there are rows enough for all threads.
std::vector<StageIo> join_chains(std::vector<StageIo> stages, std::span<const Tensor> roots, int threads);

/// `links` has the kernel of each.
Kernel chain_kernel(const StageIo& chain, std::vector<Kernel> links, int threads);

}  // namespace levin::cpu
