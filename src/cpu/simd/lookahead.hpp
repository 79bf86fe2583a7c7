#pragma once

#include <algorithm>
#include <cstdint>

namespace levin::cpu::simd {

/// Brings memory into the second-level cache, a little at each step of a product's inner loop, which itself
/// leaves the memory idle. The addresses need not be valid.
class Lookahead {
 public:
  Lookahead(const void* start, std::int64_t bytes_a_step)
      : next_(reinterpret_cast<std::uintptr_t>(start)), step_(std::min(bytes_a_step, kLine)) {}

  [[gnu::always_inline]] void fetch() {
    __builtin_prefetch(reinterpret_cast<const void*>(next_), 0, 2);  // NOLINT(performance-no-int-to-ptr)
    next_ += step_;
  }

  void skip(std::int64_t steps) { next_ += steps * step_; }

 private:
  static constexpr std::int64_t kLine = 64;

  std::uintptr_t next_;
  std::int64_t step_;
};

}  // namespace levin::cpu::simd
