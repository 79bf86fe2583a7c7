#pragma once

#include <cstdint>

#include "graph/node.hpp"

/// Max pooling of one image, which has its channels last.
namespace levin::cpu::simd {

struct PooledImage {
  const float* x;
  graph::Patches patches;
  std::int64_t channels;
};

void max_pool(const PooledImage& in, float* y);
void max_pool_gradient(const PooledImage& in, const float* y, const float* cotangent, float* of_x);

}  // namespace levin::cpu::simd
