#pragma once

#include <cstdint>

#include "core/random.hpp"

namespace levin::tasks {

/// The numbers of one random stream, in order. Unlike the standard distributions, they are the same with
/// every compiler.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : seed_(seed) {}

  /// One of [0, count).
  std::int64_t below(std::int64_t count) { return static_cast<std::int64_t>(next() % count); }

  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }

 private:
  std::uint64_t next() { return random::draw64(seed_, index_++); }

  std::uint64_t seed_;
  std::uint64_t index_ = 0;
};

}  // namespace levin::tasks
