#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace levin {

constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::int64_t round_up(std::int64_t value, std::int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Rounds to nearest even. NaN stays NaN.
constexpr std::uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  if ((bits & 0x7fffffffU) > 0x7f800000U) return static_cast<std::uint16_t>((bits >> 16) | 0x40U);
  return static_cast<std::uint16_t>((bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
}

constexpr float from_bf16(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

/// Rounds to nearest even. NaN stays NaN.
constexpr std::uint16_t to_f16(float value) {
  const std::uint32_t sign = (std::bit_cast<std::uint32_t>(value) >> 16) & 0x8000U;
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(value) & 0x7fffffffU;
  const auto size = std::bit_cast<float>(bits);
  if (!(size < 65520)) return static_cast<std::uint16_t>(sign | (bits > 0x7f800000U ? 0x7e00U : 0x7c00U));
  // Beside 0.5, a float has just the digits of a subnormal.
  if (size < 0x1p-14F) return static_cast<std::uint16_t>(sign | std::bit_cast<std::uint32_t>(size + 0.5F));
  return static_cast<std::uint16_t>(sign | ((bits - (112U << 23) + 0xfffU + ((bits >> 13) & 1U)) >> 13));
}

constexpr float from_f16(std::uint16_t bits) {
  const std::uint32_t moved = (bits & 0x7fffU) << 13;
  const std::uint32_t exponent = bits & 0x7c00U;
  const float size = exponent == 0
                         ? static_cast<float>(bits & 0x3ffU) * 0x1p-24F
                         : std::bit_cast<float>(moved + ((exponent == 0x7c00U ? 224U : 112U) << 23));
  return (bits & 0x8000U) != 0 ? -size : size;
}

/// Rounds toward zero and saturates. NaN becomes zero.
template <class Integer>
constexpr Integer saturate_to(double value) {
  using Limits = std::numeric_limits<Integer>;
  if (value >= Limits::max()) return Limits::max();
  if (value <= Limits::min()) return Limits::min();
  return value > Limits::min() ? static_cast<Integer>(value) : 0;
}

}  // namespace levin
