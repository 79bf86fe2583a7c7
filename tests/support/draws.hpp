#pragma once

#include <array>
#include <cstddef>
#include <random>
#include <string>

#include "levin/array.hpp"

namespace levin::testing {

/// Random contents for property tests, which are the same for the same seed on any machine.
class Draws {
 public:
  explicit Draws(int seed) : engine_(seed) {}

  int below(std::size_t bound) { return static_cast<int>(engine_() % bound); }

  /// Any number, but mostly a short one.
  std::int64_t integer() {
    const int shift = below(64);
    return static_cast<std::int64_t>(engine_()) >> shift;
  }

  /// UTF-8, with all that formats must escape. It starts and ends with a letter.
  std::string text() {
    constexpr std::array kPieces{"a",  "word", " ", "\"",  ",", ";",  "\t", "\n",
                                 "\\", "'",    "<", "1.5", "é", "中", "😀"};
    std::string text = "x";
    for (int count = below(8); count > 0; --count) text += kPieces[below(kPieces.size())];
    return text + 'y';
  }

  /// Of any type and bits, and perhaps empty or a scalar.
  Array array() {
    Shape shape(below(4));
    for (std::int64_t& size : shape) size = below(5);
    Array array(static_cast<DType>(below(5)), shape);
    for (std::byte& byte : array.mutable_bytes())
      byte = static_cast<std::byte>(below(array.dtype() == DType::boolean ? 2 : 256));
    return array;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace levin::testing
