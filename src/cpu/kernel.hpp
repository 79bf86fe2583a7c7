#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "core/numbers.hpp"
#include "core/thread_pool.hpp"
#include "graph/node.hpp"

namespace levin::cpu {

inline constexpr std::int64_t kCacheLine = 64;

/// What a kernel gets each time it runs.
struct Call {
  /// The operands and results of the kernel's operation, followed by those of its fused loop.
  std::span<const std::byte* const> reads;
  std::span<std::byte* const> writes;
  std::byte* shared_scratch = nullptr;
  std::byte* thread_scratch = nullptr;
  std::int64_t thread_scratch_stride = 0;
  ThreadPool* pool = nullptr;  ///< None for a link of a chain, whose operands are mostly in cache.

  template <class T = float>
  const T* read(std::size_t index) const {
    return reinterpret_cast<const T*>(reads[index]);
  }

  template <class T = float>
  T* write(std::size_t index) const {
    return reinterpret_cast<T*>(writes[index]);
  }

  /// Shares out tasks, and hands each the scratch space of its thread. Results must not depend on which
  /// thread takes a task. Denormal numbers count as zero in tasks, as on TPUs: they are very slow on x86.
  void for_each(std::int64_t count,
                const std::function<void(std::int64_t task, std::byte* scratch)>& task) const;

  /// The same over [0, count), in ranges that are worth a task at `cost` elements for each index.
  void for_ranges(
      std::int64_t count, std::int64_t cost,
      const std::function<void(std::int64_t first, std::int64_t last, std::byte* scratch)>& task) const;
};

struct RowRange {
  std::int64_t first = 0;
  std::int64_t count = 0;
  std::int64_t total = 0;
};

/// A kernel's work on some of its rows, on the calling thread.
using RowWork = std::function<void(const Call& call, std::byte* scratch, const RowRange& rows)>;

/// The most that a product takes in one such call. Its rows then stay in the second-level cache.
inline constexpr std::int64_t kMostBlockRows = 96;

struct Kernel {
  std::function<void(const Call&)> run;
  /// Bytes that the memory plan sets aside for the time of the kernel, and for each thread.
  std::int64_t shared_scratch = 0;
  std::int64_t thread_scratch = 0;
  /// Of a kernel that can be a link of a chain.
  RowWork run_rows;
};

/// Shares out `rows` rows of `width` elements.
Kernel row_kernel(const RowWork& work, std::int64_t rows, std::int64_t width,
                  std::int64_t thread_scratch = 0);

/// Lays out arrays in scratch space when a kernel is built, so that it can find them when it runs.
class ScratchLayout {
 public:
  template <class T>
  struct Slot {
    std::int64_t offset = 0;
    T* in(std::byte* scratch) const { return reinterpret_cast<T*>(scratch + offset); }
  };

  template <class T = float>
  Slot<T> add(std::int64_t count) {
    const Slot<T> slot{size_};
    size_ += round_up(count * static_cast<std::int64_t>(sizeof(T)), kCacheLine);
    return slot;
  }

  std::int64_t size() const { return size_; }

 private:
  std::int64_t size_ = 0;
};

using FloatSlot = ScratchLayout::Slot<float>;

/// A row stride for `floats` floats that is an odd number of cache lines, so that a column meets all cache
/// sets.
constexpr std::int64_t staggered_stride(std::int64_t floats) {
  return (divide_up(floats * 4, kCacheLine) | 1) * kCacheLine / 4;
}

/// The size of the equal parts, in multiples of `unit`, that cut `total` into at most `parts`.
constexpr std::int64_t part_size(std::int64_t total, std::int64_t parts, std::int64_t unit) {
  return std::max(unit, round_up(divide_up(total, std::max<std::int64_t>(parts, 1)), unit));
}

/// Elements that make a task worth handing to another thread.
inline constexpr std::int64_t kTaskElements = 16 << 10;

/// Into how many parts to cut a sum over `rows` rows of `width`, each with partial sums of its own.
inline std::int64_t sum_parts(std::int64_t rows, std::int64_t width, int threads) {
  return std::max<std::int64_t>(1, std::min({rows, rows * width / kTaskElements, std::int64_t{4} * threads}));
}

Kernel iota_kernel(const graph::Node& node);
/// For `broadcast`, `transpose` and `slice`.
Kernel strided_copy_kernel(const graph::Node& node);
Kernel concatenate_kernel(const graph::Node& node);
Kernel take_kernel(const graph::Node& node);
/// The result may be in the place of the base.
Kernel scatter_add_kernel(const graph::Node& node);
/// Puts the operand where the collective wants it in its result, on which it then works in place.
Kernel collective_kernel(const graph::Node& node, int replica);
/// For `reduce_sum`, `reduce_max` and `sum_of_squares`. A sum that leaves rows may be of two operands'
/// products.
Kernel reduce_kernel(const graph::Node& node, int threads);
Kernel layer_norm_kernel(const graph::Node& node);
Kernel layer_norm_gradient_kernel(const graph::Node& node, int threads);
Kernel quantize_kernel(const graph::Node& node);
Kernel top_indices_kernel(const graph::Node& node);
/// These four serve the operation and its gradient.
Kernel max_pool_kernel(const graph::Node& node);
Kernel lstm_kernel(const graph::Node& node);
Kernel attention_kernel(const graph::Node& node);
Kernel linear_cross_entropy_kernel(const graph::Node& node, int threads);

class FusedLoop;

/// `epilogue` runs on each block of the product while that is still in cache.
Kernel matmul_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads);
Kernel packed_product_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads);
/// Also for its gradients, of which the weight's has no epilogue.
Kernel convolution_kernel(const graph::Node& node, const FusedLoop& epilogue, int threads);
Kernel loop_kernel(const FusedLoop& loop);

}  // namespace levin::cpu
