// Every operation of the graph: LEVIN_OP(name, rules). op.hpp makes the enumeration `Op` of the names, and
// op.cpp a table of the rules, which op_rules.hpp explains.
//
// Operands are in parentheses, and attributes in brackets. Nothing broadcasts or converts by itself. `bf16`
// and `f16` appear only in leaves, `convert`, `select`, the moves, and the operands of products.

LEVIN_OP(input, leaf())    // [name]
LEVIN_OP(splat, leaf())    // [value] in every element
LEVIN_OP(literal, leaf())  // [literal]
LEVIN_OP(iota, leaf())     // i32 [n]: 0, 1, ...

// Element by element, on operands of one shape. First those of f32 alone.
LEVIN_OP(abs, elementwise("stablehlo.abs",
                          [](const Backward& b) { return b.dy * (cast(b.x > 0.0, DType::f32) - (b.x < 0.0)); }))
LEVIN_OP(sqrt, elementwise("stablehlo.sqrt", [](const Backward& b) { return b.dy * 0.5 / b.y; }))
LEVIN_OP(exp, elementwise("stablehlo.exponential", [](const Backward& b) { return b.dy * b.y; }))
LEVIN_OP(log, elementwise("stablehlo.log", [](const Backward& b) { return b.dy / b.x; }))
LEVIN_OP(sin, elementwise("stablehlo.sine", [](const Backward& b) { return b.dy * cos(b.x); }))
LEVIN_OP(cos, elementwise("stablehlo.cosine", [](const Backward& b) { return -(b.dy * sin(b.x)); }))
LEVIN_OP(tanh, elementwise("stablehlo.tanh", [](const Backward& b) { return b.dy * (1.0 - b.y * b.y); }))
LEVIN_OP(erf, elementwise("chlo.erf", [](const Backward& b) {
  return b.dy * (2 * std::numbers::inv_sqrtpi) * exp(-(b.x * b.x));
}))
LEVIN_OP(divide, elementwise("stablehlo.divide", [](const Backward& b) {
  return b.index == 0 ? b.dy / b.operand(1) : -(b.dy * b.y / b.x);
}))

// Of f32, i32 or u32. NaN wins a maximum and a minimum, and the comparisons give boolean.
LEVIN_OP(add, elementwise("stablehlo.add", [](const Backward& b) { return b.dy; }))
LEVIN_OP(subtract,
         elementwise("stablehlo.subtract", [](const Backward& b) { return b.index == 0 ? b.dy : -b.dy; }))
LEVIN_OP(multiply,
         elementwise("stablehlo.multiply", [](const Backward& b) { return b.dy * b.operand(1 - b.index); }))
LEVIN_OP(maximum, elementwise("stablehlo.maximum", [](const Backward& b) {
  return chosen_gradient(b, b.operand(0) > b.operand(1), 0);
}))
LEVIN_OP(minimum, elementwise("stablehlo.minimum", [](const Backward& b) {
  return chosen_gradient(b, b.operand(0) < b.operand(1), 0);
}))
LEVIN_OP(equal, elementwise(kOwnLowering, no_gradient))
LEVIN_OP(less, elementwise(kOwnLowering, no_gradient))
LEVIN_OP(less_equal, elementwise(kOwnLowering, no_gradient))

// Of i32, u32 or boolean
LEVIN_OP(bit_and, elementwise("stablehlo.and", no_gradient))
LEVIN_OP(bit_or, elementwise("stablehlo.or", no_gradient))
LEVIN_OP(bit_xor, elementwise("stablehlo.xor", no_gradient))
LEVIN_OP(shift_right, elementwise(kOwnLowering, no_gradient))  // u32 by [value] bits

// (boolean, if true, if false), of any type
LEVIN_OP(select,
         elementwise("stablehlo.select", [](const Backward& b) { return chosen_gradient(b, b.operand(0), 1); }))
// f32 to or from any type, boolean to an integer, or i32 to or from u32 (which keeps the bits)
LEVIN_OP(convert, elementwise(kOwnLowering, [](const Backward& b) { return b.dy; }))
// f32 to or from u32
LEVIN_OP(bitcast, elementwise("stablehlo.bitcast_convert", no_gradient))

// Moves
LEVIN_OP(broadcast, primitive(broadcast_gradient, first_operand_keys))  // to the same rank: axes of size 1 grow
LEVIN_OP(reshape, primitive(reshape_gradient, reshape_keys))
LEVIN_OP(transpose, primitive(transpose_gradient, transpose_keys))        // [order]
LEVIN_OP(slice, primitive(slice_gradient, slice_keys))                    // [axis, start]
LEVIN_OP(concatenate, primitive(concatenate_gradient, concatenate_keys))  // [axis]
LEVIN_OP(take, primitive(take_gradient, take_keys))  // (table [n, w], i32 indices [k], clamped) -> [k, w]
LEVIN_OP(stop_gradient, primitive(no_gradient, first_operand_keys))
LEVIN_OP(after, primitive(no_gradient, no_keys))  // (x, what must be made first) -> x
LEVIN_OP(top_indices, primitive(no_gradient, top_indices_keys))  // f32 [n, w] -> i32 [n, k]. NaN is largest.

// Sums. A reduction, of f32 or i32, drops its [axis].
LEVIN_OP(reduce_sum, primitive(sum_gradient, reduce_keys))
LEVIN_OP(reduce_max, primitive(max_gradient, reduce_keys))
// (base [n, w], i32 indices [k], clamped, rows [k, w]), of f32
LEVIN_OP(scatter_add, primitive(scatter_add_gradient, first_operand_keys))
// (a, b), both f32 or both bf16, with the same leading axes [transpose_a, transpose_b] -> f32
LEVIN_OP(matmul, matmul_rules())

// Collectives, of f32 over all r replicas. First the sum.
LEVIN_OP(all_reduce, collective([](const Backward& b) { return all_reduce(b.dy); }))
// [r, n] -> [1, n]: each replica's own row of the sum
LEVIN_OP(reduce_scatter,
         collective([](const Backward& b) { return all_gather(b.dy, static_cast<int>(b.x.dim(0))); }))
// [1, n] -> [r, n]
LEVIN_OP(all_gather, collective([](const Backward& b) { return reduce_scatter(b.dy); }))

// Fused. The decomposition in graph/fused/ defines each exactly.
LEVIN_OP(mix, mix_rules())                        // u32: random::mix
LEVIN_OP(dropout, dropout_rules())                // (x, row seed, channel offset) [value: rate]
LEVIN_OP(gelu, gelu_rules())                      // the exact one [coarse: an error of 3e-4 does no harm]
LEVIN_OP(gelu_gradient, gelu_gradient_rules())    // (x, cotangent) [coarse]
LEVIN_OP(sum_of_squares, sum_of_squares_rules())  // (x) -> scalar
// (x [n, w], weight, bias) [value: epsilon]
LEVIN_OP(layer_norm, layer_norm_rules())
// (x, weight, cotangent) -> x's, weight's and bias's
LEVIN_OP(layer_norm_gradient, layer_norm_gradient_rules())
// (q, k, v, segments, token keys, seed, bias, rotation) [heads, causal, window, value: rate]. The rotation is
// [rows, length, head width]: cosines, then sines. A scalar stands for no bias, or no rotation.
LEVIN_OP(attention, attention_rules())
// (the same eight, cotangent) -> q's, k's, v's and the bias's
LEVIN_OP(attention_gradient, attention_gradient_rules())
// (q [rows, queries, heads, width], k, v, mask [rows, 1, queries, keys]), all bf16, as cuDNN has it. The mask is
// added to the scores. -> bf16 like q, and the scores' logsumexp [rows, heads, queries]
LEVIN_OP(flash_attention, flash_attention_rules())
// (the same four, those two results, bf16 cotangent) -> q's, k's and v's, in bf16
LEVIN_OP(flash_attention_gradient, flash_attention_gradient_rules())
// (x [n, w], weight [v, w], bias, labels) -> loss, prediction
LEVIN_OP(linear_cross_entropy, linear_cross_entropy_rules())
// (the same four, cotangent) -> loss, prediction, x's, weight's and bias's
LEVIN_OP(linear_cross_entropy_gradient, linear_cross_entropy_gradient_rules())
// (x [n, height, width, in], weight [out, in / groups, height, width]) [patches] -> [n, height, width, out]
LEVIN_OP(convolution, convolution_rules())
// (cotangent, weight) [patches]. It is also the transposed convolution.
LEVIN_OP(convolution_input_gradient, convolution_input_gradient_rules())
LEVIN_OP(convolution_weight_gradient, convolution_weight_gradient_rules())  // (x, cotangent) [patches]
LEVIN_OP(max_pool, max_pool_rules())                                        // (such an x) [patches]
// (x, result, cotangent) [patches]. Of equal elements, the first gets it.
LEVIN_OP(max_pool_gradient, max_pool_gradient_rules())
// (the input's share of the gates [rows, length, 4 w], weight [4 w, w], segments, initial states) [reversed] ->
// states, and the gates after their activations. States are [rows, length, 2 w]: the hidden one, then the cell.
// The initial ones are read only at the token with which a sequence starts.
LEVIN_OP(lstm, lstm_rules())
// (those gates, the same three, states, cotangent) [reversed] -> the first operand's, and the initial states'
LEVIN_OP(lstm_gradient, lstm_gradient_rules())
// (x [n, k]) -> u32 [n, k / 4 in whole blocks] with four bytes in each, and their scales [n]. See int8.hpp.
LEVIN_OP(quantize, quantize_rules())
// (such bytes, f32 weight, their scales) [transpose_b] -> f32. The weight is quantized in the same way.
LEVIN_OP(int8_matmul, int8_matmul_rules())
