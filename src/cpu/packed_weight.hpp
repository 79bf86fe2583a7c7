#pragma once

#include <compare>
#include <cstdint>
#include <vector>

#include "cpu/kernel.hpp"
#include "cpu/simd/int8.hpp"
#include "cpu/simd/product.hpp"
#include "graph/program.hpp"

/// Weights that no run changes are brought into their product's form once, and kept with their buffer.
namespace levin::cpu {

/// The right operand of a product: which part of an input it is, and its form.
struct PackedWeight {
  enum class Form : std::uint8_t { f32, bf16, int8 };

  Form form = Form::f32;
  std::int64_t first_row = 0;  ///< In the input.
  bool is_transposed = false;  ///< The input's rows are the product's columns.
  std::int64_t depth = 0;
  std::int64_t columns = 0;

  auto operator<=>(const PackedWeight&) const = default;

  std::int64_t byte_size() const;

  /// The columns from `first`, which starts a panel.
  simd::Panels panels(const std::byte* packed, std::int64_t first, std::int64_t count) const;
  simd::Int8Panels int8_panels(const std::byte* packed, std::int64_t first, std::int64_t count) const;
};

/// `packed` starts as zeros.
void pack_weight(const PackedWeight& weight, const Array& input, std::byte* packed);

struct PackedInput {
  int input = 0;
  PackedWeight weight;

  auto operator<=>(const PackedInput&) const = default;
};

/// Gives each product by a fixed input, in a simplified program, a leaf as its right operand, and perhaps its
/// bias as a last one. An int8 product by anything else is decomposed.
std::vector<Tensor> use_packed_weights(const graph::Program& program);

/// What such a leaf stands for, or null for another tensor.
const PackedInput* packed_input_of(const Tensor& operand);

}  // namespace levin::cpu
