#pragma once

#include <cstdint>
#include <string_view>

namespace levin::graph {

/// Operands are in parentheses, and attributes in brackets. Nothing broadcasts or converts by itself.
/// `bf16` appears only in leaves, `convert`, `select`, the moves, and the operands of products.
enum class Op : std::uint8_t {
  // Leaves
  input,    // [name]
  splat,    // [value] in every element
  literal,  // [literal]
  iota,     // i32 [n]: 0, 1, ...

  // Element by element, on operands of one shape. First those of f32 alone.
  abs,
  sqrt,
  exp,
  log,
  sin,
  cos,
  tanh,
  erf,
  divide,
  // Of f32, i32 or u32
  add,
  subtract,
  multiply,
  maximum,  // NaN wins
  minimum,
  equal,  // this and the next two give boolean
  less,
  less_equal,
  // Of i32, u32 or boolean
  bit_and,
  bit_or,
  bit_xor,
  shift_right,  // u32 by [value] bits
  // Of any type
  select,   // (boolean, if true, if false)
  convert,  // f32 to or from any type, boolean to an integer, or i32 to or from u32 (which keeps the bits)
  bitcast,  // f32 to or from u32
  // Fused
  mix,            // u32: random::mix
  gelu,           // the exact one
  gelu_gradient,  // (x, cotangent)
  dropout,        // (x, row seed, channel offset) [value: rate]

  // Moves
  broadcast,  // to the same rank: axes of size 1 grow
  reshape,
  transpose,    // [order]
  slice,        // [axis, start]
  concatenate,  // [axis]
  take,         // (table [n, w], i32 indices [k]) -> [k, w], with indices clamped
  stop_gradient,

  // Sums. A reduction drops its axis.
  reduce_sum,   // f32 or i32 [axis]
  reduce_max,   // f32 or i32 [axis]
  scatter_add,  // f32 (base [n, w], i32 indices [k], rows [k, w]), with indices clamped
  matmul,       // (a, b), both f32 or both bf16, with the same leading axes [transpose_a, transpose_b] -> f32

  // Collectives, of f32 over all r replicas
  all_reduce,      // the sum
  reduce_scatter,  // [r, n] -> [1, n]: each replica's own row of the sum
  all_gather,      // [1, n] -> [r, n]

  // Fused. decompose.cpp defines each exactly.
  sum_of_squares,                 // (x) -> scalar
  layer_norm,                     // (x [n, w], weight, bias) [value: epsilon]
  layer_norm_gradient,            // (x, weight, cotangent) -> x's, weight's and bias's
  attention,                      // (q, k, v, segments, token keys, seed) [heads, causal, value: rate]
  attention_gradient,             // (the same six, cotangent) -> q's, k's and v's
  linear_cross_entropy,           // (x [n, w], weight [v, w], bias, labels) -> loss, prediction
  linear_cross_entropy_gradient,  // (the same four, cotangent) -> loss, prediction, x's, weight's and bias's
};

constexpr bool is_leaf(Op op) { return op <= Op::iota; }
constexpr bool is_elementwise(Op op) { return op >= Op::abs && op <= Op::dropout; }
constexpr bool is_collective(Op op) { return op >= Op::all_reduce && op <= Op::all_gather; }

/// A fused operation has a decomposition, so a back end need not know it.
constexpr bool is_fused(Op op) { return (op >= Op::mix && op <= Op::dropout) || op >= Op::sum_of_squares; }

std::string_view name_of(Op op);

}  // namespace levin::graph
