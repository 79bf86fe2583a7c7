#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#pragma GCC visibility push(default)

namespace levin {

/// `bf16` and `f16` are types for storage and for the inputs of products: arithmetic on them gives `f32`.
enum class DType : std::uint8_t { f32, bf16, i32, u32, boolean, f16 };

std::size_t size_of(DType dtype);
std::string_view to_string(DType dtype);

/// Sizes from the outermost axis to the innermost. A scalar has none.
using Shape = std::vector<std::int64_t>;

/// Throws if a size is negative or the product overflows.
std::int64_t element_count(const Shape& shape);
std::string to_string(const Shape& shape);

template <class T>
concept Element = std::is_same_v<T, float> || std::is_same_v<T, std::int32_t> ||
    std::is_same_v<T, std::uint32_t> || std::is_same_v<T, bool>;

template <Element T>  // NOLINTNEXTLINE(readability-identifier-naming): it reads as a function of a type
inline constexpr DType dtype_of = std::is_same_v<T, float>           ? DType::f32
                                  : std::is_same_v<T, std::int32_t>  ? DType::i32
                                  : std::is_same_v<T, std::uint32_t> ? DType::u32
                                                                     : DType::boolean;

/// Row-major values in host memory. It behaves as a value, and copies are cheap: they share memory until
/// one of them asks for mutable access. So do not copy an array while you still write through a span of it.
class Array {
 public:
  /// No values: `f32` of shape [0].
  Array() = default;

  /// Zeros.
  Array(DType dtype, Shape shape);

  template <Element T>
  Array(const std::vector<T>& values, Shape shape) : Array(dtype_of<T>, std::move(shape)) {
    expect_count(values.size());
    std::copy(values.begin(), values.end(), mutable_values<T>().begin());
  }

  template <Element T>
  Array(const std::vector<T>& values)  // NOLINT(google-explicit-constructor)
      : Array(values, {static_cast<std::int64_t>(values.size())}) {}

  template <Element T>
  Array(T scalar) : Array(std::vector<T>{scalar}, {}) {}  // NOLINT(google-explicit-constructor)

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  std::int64_t size() const { return element_count(shape_); }

  std::span<const std::byte> bytes() const;
  std::span<std::byte> mutable_bytes();

  /// Throws unless the array holds `T`.
  template <Element T>
  std::span<const T> values() const {
    expect_dtype(dtype_of<T>);
    return {reinterpret_cast<const T*>(bytes().data()), static_cast<std::size_t>(size())};
  }

  template <Element T>
  std::span<T> mutable_values() {
    expect_dtype(dtype_of<T>);
    return {reinterpret_cast<T*>(mutable_bytes().data()), static_cast<std::size_t>(size())};
  }

  /// The value at a row-major index, whatever the type.
  double at(std::int64_t index) const;

  /// The value of an array that has just one.
  double item() const;

  /// Rounds to nearest even for `bf16` and `f16`, and toward zero for integers.
  Array cast(DType dtype) const;
  Array reshape(Shape shape) const;

  /// The same type, shape and bytes.
  friend bool operator==(const Array& left, const Array& right);

 private:
  friend struct ArrayStorage;

  void expect_dtype(DType dtype) const;
  void expect_count(std::size_t count) const;

  DType dtype_ = DType::f32;
  Shape shape_{0};
  std::shared_ptr<std::byte> storage_;
};

}  // namespace levin

#pragma GCC visibility pop
