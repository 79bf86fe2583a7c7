#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "graph/op.hpp"
#include "levin/array.hpp"

/// Elementwise operations on registers: short arrays of 32-bit lanes that stay in the first-level cache.
/// A lane holds a boolean as 0 or 1, and a `bf16` or `f16` as the `f32` of the same value.
namespace levin::cpu::simd {

struct Register {
  std::uint32_t* lanes = nullptr;
  /// Applied to each index. It is zero for a scalar, which then needs to fill only one vector.
  std::int64_t index_mask = -1;
  std::int64_t row_stride = 0;  ///< In values, which only a narrowing instruction makes shorter than lanes.
};

struct Instruction {
  graph::Op op = graph::Op::convert;
  DType operand_type = DType::f32;
  DType result_type = DType::f32;
  std::array<int, 3> operands{};
  int result = 0;
  /// A shift's bits, or dropout's threshold and the scale of what it keeps.
  std::uint32_t integer = 0;
  float scale = 0;
  bool coarse = false;
  /// Of a conversion to `bf16`: its results take 16 bits each, as in an array.
  bool narrows = false;
};

/// Rows of bytes.
struct Upcoming {
  const std::byte* start;
  std::int64_t row_stride;
  std::int64_t row_bytes;
};

/// On `rows` rows of `count` lanes, a multiple of `kWidestVector`. A result may take the place of an operand.
/// Meanwhile it fetches as many rows of each of `upcoming`: memory would otherwise idle while this computes.
void execute(std::span<const Instruction> instructions, const Register* registers, std::int64_t rows,
             std::int64_t count, std::span<const Upcoming> upcoming);

void fill(std::uint32_t bits, std::int64_t count, std::uint32_t* to);
void widen_bf16(const std::uint16_t* from, std::int64_t count, float* to);
void narrow_bf16(const float* from, std::int64_t count, std::uint16_t* to);

}  // namespace levin::cpu::simd
