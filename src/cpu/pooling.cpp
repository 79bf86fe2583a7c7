#include "cpu/simd/pooling.hpp"

#include "cpu/kernel.hpp"

namespace levin::cpu {

Kernel max_pool_kernel(const graph::Node& node) {
  const graph::Patches patches = node.attributes.patches;
  const std::int64_t images = node.operands[0].dim(0);
  const std::int64_t channels = node.operands[0].dim(3);
  const std::int64_t size = node.operands[0].size() / images;
  const std::int64_t pooled = channels * patches.count(0) * patches.count(1);
  const bool is_forward = node.op == graph::Op::max_pool;
  return {[=](const Call& call) {
    call.for_ranges(images, size, [&](std::int64_t first, std::int64_t last, std::byte*) {
      for (std::int64_t i = first; i < last; ++i) {
        const simd::PooledImage image{call.read(0) + i * size, patches, channels};
        if (is_forward) {
          simd::max_pool(image, call.write(0) + i * pooled);
        } else {
          simd::max_pool_gradient(image, call.read(1) + i * pooled, call.read(2) + i * pooled,
                                  call.write(0) + i * size);
        }
      }
    });
  }};
}

}  // namespace levin::cpu
