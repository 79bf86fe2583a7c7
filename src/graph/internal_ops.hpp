#pragma once

#include <string_view>

#include "graph/op.hpp"
#include "levin/ops.hpp"

/// Operations and checks that the layers above build on, but that are not public.
namespace levin::graph {

constexpr bool is_float(DType dtype) {
  return dtype == DType::f32 || dtype == DType::bf16 || dtype == DType::f16;
}
constexpr bool is_integer(DType dtype) { return dtype == DType::i32 || dtype == DType::u32; }

/// `value` as `dtype` holds it. `f32` keeps all digits, which the 64-bit reference needs: back ends round it.
double representable(double value, DType dtype);

/// An elementwise operation of one operand, from and to `f32`.
Tensor float_function(Op op, const Tensor& x);

/// `random::mix` and `random::draw`, on `u32` tensors.
Tensor mix(const Tensor& x);
Tensor draw(const Tensor& seed, const Tensor& index);

Tensor shift_right(const Tensor& x, int bits);
Tensor bitcast(const Tensor& x, DType dtype);

/// `f32` to `bf16`, up or down with odds that leave the mean as it was. The draws depend on `seed`, a `u32`
/// scalar, and on each element's row-major index.
Tensor round_stochastically(const Tensor& x, const Tensor& seed);

/// The collectives of op_table.inc.
Tensor all_reduce(const Tensor& x);
Tensor reduce_scatter(const Tensor& rows);
Tensor all_gather(const Tensor& row, int replicas);

/// `x`, for work that is to wait until `earlier` is made, and is not to be merged with work on `x` itself.
Tensor after(const Tensor& earlier, const Tensor& x);

/// The states that the `lstm` operation gives.
Tensor lstm(const Tensor& gates, const Tensor& weight, const Tensor& segments, const Tensor& initial,
            bool reversed);

/// `shift`, within the `segments` that broadcast to `x`.
Tensor shift_within(const Tensor& segments, const Tensor& x, int axis, std::int64_t places);

/// The `matmul` primitive. The operands have one type and the same leading axes.
Tensor product(const Tensor& a, const Tensor& b, bool transpose_a, bool transpose_b);

/// The same for two `f32` matrices, by `quantize` and `int8_matmul`. It has no gradient.
Tensor int8_product(const Tensor& x, const Tensor& weight, bool transpose_weight);

/// The `dropout` operation: drops an element by the draw `mix(row_seeds + offsets)`. Both broadcast to `x`.
Tensor drop(const Tensor& x, const Tensor& row_seeds, const Tensor& offsets, double rate);

/// The draws below this value are dropped.
std::uint32_t dropout_threshold(double rate);

/// `i32` indices along one axis, shaped to broadcast to `shape`.
Tensor indices_along(const Shape& shape, int axis);

/// The type that both of two types become in an operation.
DType promote(DType a, DType b);

/// The shape that all of `operands` broadcast to, not counting the last `ignored_axes` of each.
Shape common_shape(std::string_view operation, const std::vector<Tensor>& operands, int ignored_axes = 0);

/// [..., w] as `f32` [n, w].
Tensor as_rows(const Tensor& x);

/// `shape` with one size changed.
Shape resized(Shape shape, int axis, std::int64_t size);

/// The order of the transpose that undoes one by `order`.
std::vector<int> inverse_of(const std::vector<int>& order);

/// Counts a negative axis from the last, and refuses one that `x` does not have.
int checked_axis(std::string_view operation, const Tensor& x, int axis);

/// These refuse wrong operands in the name of `operation`.
void check_linear(std::string_view operation, const Tensor& x, const Tensor& weight, const Tensor& bias);
void check_labels(std::string_view operation, const Tensor& x, const Tensor& labels);
void check_dropout(std::string_view operation, double rate, const Tensor& seed);

/// Throws `InputError`: "<operation> cannot take f32[2, 3] and i32[4]: <rule>", with the parameter and the
/// line.
[[noreturn]] void refuse_operands(std::string_view operation, const std::vector<Tensor>& operands,
                                  std::string_view rule);

}  // namespace levin::graph
