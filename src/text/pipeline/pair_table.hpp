#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

namespace levin::text {

/// A hash table whose keys are two numbers, of which the first is not -1. A look-up reads one cache line.
template <class Value>
class PairTable {
 public:
  explicit PairTable(std::size_t expected = 0)
      : slots_(std::bit_ceil(std::max<std::size_t>(2 * expected, 2))) {}

  const Value* find(std::uint32_t first, std::uint32_t second) const {
    const Slot& slot = slots_[locate(key_of(first, second))];
    return slot.key == 0 ? nullptr : &slot.value;
  }

  /// A new one starts as `Value{}`. The reference lasts until the next call.
  Value& at(std::uint32_t first, std::uint32_t second) {
    if (3 * size_ >= 2 * (slots_.size() - 1)) grow();
    Slot& slot = slots_[locate(key_of(first, second))];
    if (std::exchange(slot.key, key_of(first, second)) == 0) ++size_;
    return slot.value;
  }

  void prefetch(std::uint32_t first, std::uint32_t second) const {
    __builtin_prefetch(&slots_[home_of(key_of(first, second))]);
  }

  std::size_t size() const { return size_; }

 private:
  struct Slot {
    std::uint64_t key = 0;  // 0 if it is free
    Value value{};
  };

  static std::uint64_t key_of(std::uint32_t first, std::uint32_t second) {
    return (std::uint64_t{first} + 1) << 32U | second;
  }

  std::size_t home_of(std::uint64_t key) const {
    return (key * 0x9e3779b97f4a7c15U) >> (std::countl_zero(slots_.size()) + 1);
  }

  std::size_t locate(std::uint64_t key) const {
    std::size_t place = home_of(key);
    while (slots_[place].key != key && slots_[place].key != 0) place = (place + 1) & (slots_.size() - 1);
    return place;
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.key != 0) slots_[locate(slot.key)] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace levin::text
