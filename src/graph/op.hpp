#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace levin::graph {

/// op_table.inc describes each.
enum class Op : std::uint8_t {
#define LEVIN_OP(name, ...) name,
#include "graph/op_table.inc"
#undef LEVIN_OP
};

inline constexpr std::array kAllOps{
#define LEVIN_OP(name, ...) Op::name,
#include "graph/op_table.inc"  // NOLINT(readability-duplicate-include)
#undef LEVIN_OP
};

std::string_view name_of(Op op);

bool is_leaf(Op op);
bool is_elementwise(Op op);
bool is_collective(Op op);
constexpr bool is_product(Op op) { return op == Op::matmul || op == Op::int8_matmul; }
constexpr bool is_convolution(Op op) {
  return op == Op::convolution || op == Op::convolution_input_gradient ||
         op == Op::convolution_weight_gradient;
}

/// Its result has only the elements of its first operand, or some of them.
constexpr bool is_view(Op op) {
  return op == Op::reshape || op == Op::transpose || op == Op::slice || op == Op::broadcast ||
         op == Op::convert;
}

/// A fused operation has a decomposition, so a back end need not know it.
bool is_fused(Op op);

}  // namespace levin::graph
