#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>

#include "levin/array.hpp"

namespace levin::graph {
struct Node;
struct Access;
}  // namespace levin::graph

#pragma GCC visibility push(default)

namespace levin {

/// A symbolic value: a type, a static shape, and the operation that makes it. It holds no numbers, never
/// changes, and is cheap to copy and safe to share among threads.
class Tensor {
 public:
  /// No tensor. It stands for an optional argument that is left out.
  Tensor() = default;

  /// A scalar constant: `f32`, `i32`, `u32` or `boolean`, after the kind of number.
  template <class Number>
  requires std::is_arithmetic_v<Number> Tensor(Number value)  // NOLINT(google-explicit-constructor)
      : Tensor(static_cast<double>(value), std::is_floating_point_v<Number>        ? DType::f32
                                           : std::is_same_v<Number, bool>          ? DType::boolean
                                           : std::is_same_v<Number, std::uint32_t> ? DType::u32
                                                                                   : DType::i32) {}

  bool defined() const { return node_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  std::int64_t size() const { return element_count(shape()); }

  /// The size of one axis. Here and everywhere, a negative axis counts from the last.
  std::int64_t dim(int axis) const;

 private:
  friend struct graph::Access;
  Tensor(double value, DType dtype);

  std::shared_ptr<const graph::Node> node_;
  int result_ = 0;
};

/// A line of your program, for messages. The library's own lines are compiled as unknown.
struct SourceLine {
#ifdef LEVIN_OWN_SOURCE
  static constexpr SourceLine here(const char* file = nullptr, int line = 0) { return {file, line}; }
#else
  static constexpr SourceLine here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
#endif

  const char* file = nullptr;
  int line = 0;
};

/// A tensor as an argument, which knows the line of the call. Pass a `Tensor` or a number. A layer of your
/// own that takes one and hands it on makes errors name the line of its caller.
struct TensorArg : Tensor {
  TensorArg() = default;

  template <std::convertible_to<Tensor> T>
  TensorArg(const T& value, SourceLine caller = SourceLine::here())  // NOLINT(google-explicit-constructor)
      : Tensor(value), caller(caller) {}

  SourceLine caller;
};

/// The same for an axis. Pass an `int`.
struct AxisArg {
  AxisArg(int value, SourceLine caller = SourceLine::here())  // NOLINT(google-explicit-constructor)
      : value(value), caller(caller) {}

  int value;
  SourceLine caller;
};

}  // namespace levin

#pragma GCC visibility pop
