#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/numbers.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/node.hpp"
#include "graph/tracing.hpp"

namespace levin {

using graph::make;
using graph::Op;
using graph::refuse_operands;

namespace {

// The shape of the rows of `table` at `indices`.
Shape taken_shape(std::string_view operation, const Tensor& table, const Tensor& indices) {
  if (table.rank() == 0 || table.dim(0) == 0)
    refuse_operands(operation, {table, indices}, "there are no rows");
  if (indices.dtype() != DType::i32) refuse_operands(operation, {table, indices}, "indices must be i32");
  Shape shape = indices.shape();
  shape.insert(shape.end(), table.shape().begin() + 1, table.shape().end());
  return shape;
}

// Sums over the tokens of each example are of that example, and those that no token went to are padding.
Tensor keyed_by_segments(const Tensor& sums, const Tensor& places) {
  const graph::TraceNotes* notes = graph::Tracing::notes();
  if (notes == nullptr || notes->tokens.empty() || graph::keys_of(sums).defined()) return sums;
  const Tensor segments = notes->tokens.front().segments;
  const std::vector<Tensor> inputs = graph::inputs_behind({&places, 1});
  if (inputs.size() != 1 || graph::id_of(inputs[0]) != graph::id_of(segments) ||
      places.size() != segments.size())
    return sums;
  const graph::Unwatched unwatched;
  const auto total = [&](const Tensor& x) {
    return scatter_add(full({sums.dim(0)}, 0), places, reshape(x, {-1}));
  };
  const Tensor count = total(segments > 0);
  const Tensor example = cast(total(segments) / maximum(count, 1.0) - 0.5, DType::i32);
  return graph::with_keys(sums, where(count > 0.0, take(notes->example_keys, example), 0U));
}

}  // namespace

Tensor constant(Array values) {
  graph::Type type{values.dtype(), values.shape()};
  return make(Op::literal, {}, std::move(type), {.literal = std::move(values)});
}

Tensor full(Shape shape, double value, DType dtype) {
  element_count(shape);  // refuses a wrong shape
  return make(Op::splat, {}, {dtype, std::move(shape)}, {.value = graph::representable(value, dtype)});
}

Tensor arange(std::int64_t count) {
  if (count < 0 || count > INT32_MAX) refuse("arange cannot count to {} in i32", count);
  return make(Op::iota, {}, {DType::i32, {count}});
}

Tensor reshape(const TensorArg& x, Shape shape) {
  const graph::At at(x);
  const auto refuse_shape = [&, asked = shape] {
    refuse_operands("reshape", {x}, fmt::format("its elements do not make {}", to_string(asked)));
  };
  if (const auto rest = std::find(shape.begin(), shape.end(), -1); rest != shape.end()) {
    *rest = 1;
    if (element_count(shape) == 0) refuse_shape();
    *rest = x.size() / element_count(shape);
  }
  if (element_count(shape) != x.size()) refuse_shape();
  return shape == x.shape() ? Tensor(x) : make(Op::reshape, {x}, {x.dtype(), std::move(shape)});
}

Tensor expand_dims(const TensorArg& x, int axis) {
  const graph::At at(x);
  const int place = axis < 0 ? axis + x.rank() + 1 : axis;
  if (place < 0 || place > x.rank())
    refuse_operands("expand_dims", {x}, fmt::format("no axis {} can be added", axis));
  Shape shape = x.shape();
  shape.insert(shape.begin() + place, 1);
  return reshape(x, std::move(shape));
}

Tensor broadcast_to(const TensorArg& x, const Shape& shape) {
  const graph::At at(x);
  if (x.shape() == shape) return x;
  Shape aligned = x.shape();
  if (aligned.size() < shape.size()) aligned.insert(aligned.begin(), shape.size() - aligned.size(), 1);
  const auto fits = [](std::int64_t from, std::int64_t to) { return from == to || (from == 1 && to >= 0); };
  if (!std::equal(aligned.begin(), aligned.end(), shape.begin(), shape.end(), fits)) {
    refuse_operands("broadcast_to", {x}, fmt::format("it does not broadcast to {}", to_string(shape)));
  }
  const graph::Node& node = graph::node_of(x);
  if (node.op == Op::splat) return full(shape, node.attributes.value, x.dtype());
  const Tensor source = reshape(x, aligned);
  return aligned == shape ? source : make(Op::broadcast, {source}, {x.dtype(), shape});
}

Tensor transpose(const TensorArg& x, std::vector<int> order) {
  const graph::At at(x);
  Shape shape;
  for (int& axis : order) {
    axis = graph::checked_axis("transpose", x, axis);
    shape.push_back(x.dim(axis));
  }
  std::vector<int> identity(x.rank());
  std::iota(identity.begin(), identity.end(), 0);
  if (!std::is_permutation(order.begin(), order.end(), identity.begin(), identity.end())) {
    refuse_operands("transpose", {x}, "the order must name each axis once");
  }
  return order == identity ? Tensor(x)
                           : make(Op::transpose, {x}, {x.dtype(), shape}, {.order = std::move(order)});
}

Tensor slice(const TensorArg& x, int axis, std::int64_t start, std::int64_t stop) {
  const graph::At at(x);
  axis = graph::checked_axis("slice", x, axis);
  if (start < 0 || stop < start || stop > x.dim(axis)) {
    refuse_operands("slice", {x}, fmt::format("[{}, {}) is not within axis {}", start, stop, axis));
  }
  if (stop - start == x.dim(axis)) return x;
  return make(Op::slice, {x}, {x.dtype(), graph::resized(x.shape(), axis, stop - start)},
              {.axis = axis, .start = start});
}

Tensor concatenate(const std::vector<Tensor>& parts, AxisArg along) {
  const graph::At at(along.caller);
  if (parts.empty()) refuse("concatenate needs at least one tensor");
  const Tensor& first = parts.front();
  const int axis = graph::checked_axis("concatenate", first, along.value);
  graph::Type type{first.dtype(), graph::resized(first.shape(), axis, 0)};
  for (const Tensor& part : parts) {
    if (part.rank() != first.rank() || graph::resized(part.shape(), axis, first.dim(axis)) != first.shape()) {
      refuse_operands("concatenate", {first, part}, fmt::format("they may differ only in axis {}", axis));
    }
    if (part.dtype() != type.dtype) type.dtype = graph::promote(type.dtype, part.dtype());
    type.shape[axis] += part.dim(axis);
  }
  std::vector<Tensor> operands;
  for (const Tensor& part : parts) {
    if (part.dim(axis) > 0) operands.push_back(cast(part, type.dtype));
  }
  if (operands.size() <= 1) return operands.empty() ? first : operands.front();
  return make(Op::concatenate, std::move(operands), std::move(type), {.axis = axis});
}

Tensor take(const TensorArg& table, const Tensor& indices) {
  const graph::At at(table);
  const Shape shape = taken_shape("take", table, indices);
  const std::int64_t width = table.size() / table.dim(0);
  graph::TraceNotes* notes = graph::Tracing::notes();
  if (notes != nullptr && graph::node_of(table).source.has_value() && !graph::source_name(indices).empty())
    notes->choices.push_back({indices, table.dim(0), graph::source_name(table)});
  return reshape(make(Op::take, {reshape(table, {table.dim(0), width}), reshape(indices, {indices.size()})},
                      {table.dtype(), {indices.size(), width}}),
                 shape);
}

Tensor scatter_add(const TensorArg& base, const Tensor& indices, const Tensor& rows) {
  const graph::At at(base);
  if (taken_shape("scatter_add", base, indices) != rows.shape()) {
    refuse_operands("scatter_add", {base, indices, rows},
                    "it needs one row of the base's width for each index");
  }
  const Shape flat{base.dim(0), base.size() / base.dim(0)};
  const Tensor places = reshape(indices, {indices.size()});
  Tensor added = reshape(cast(rows, DType::f32), {indices.size(), flat[1]});
  if (graph::Tracing::notes() != nullptr && graph::keys_of(places).defined())
    added = graph::with_keys_of(expand_dims(places, 1), added);
  const Tensor sums =
      make(Op::scatter_add, {reshape(cast(base, DType::f32), flat), places, graph::zero_padding(added)},
           {DType::f32, flat});
  return keyed_by_segments(reshape(sums, base.shape()), places);
}

namespace graph {

Tensor indices_along(const Shape& shape, int axis) {
  return reshape(arange(shape[axis]), resized(Shape(shape.size(), 1), axis, shape[axis]));
}

Shape common_shape(std::string_view operation, const std::vector<Tensor>& operands, int ignored_axes) {
  Shape shape;
  for (const Tensor& operand : operands) {
    const int rank = operand.rank() - ignored_axes;
    if (rank > std::ssize(shape)) shape.insert(shape.begin(), rank - shape.size(), 1);
    for (int axis = 0; axis < rank; ++axis) {
      std::int64_t& size = shape[shape.size() - rank + axis];
      if (size == 1) size = operand.dim(axis);
      if (operand.dim(axis) != size && operand.dim(axis) != 1) {
        refuse_operands(operation, operands, "their shapes do not broadcast");
      }
    }
  }
  return shape;
}

Tensor after(const Tensor& earlier, const Tensor& x) { return make(Op::after, {x, earlier}, type_of(x)); }

double representable(double value, DType dtype) {
  switch (dtype) {
    case DType::f32: break;
    case DType::bf16: return from_bf16(to_bf16(static_cast<float>(value)));
    case DType::f16: return from_f16(to_f16(static_cast<float>(value)));
    case DType::i32: return saturate_to<std::int32_t>(value);
    case DType::u32: return saturate_to<std::uint32_t>(value);
    case DType::boolean: return value != 0 ? 1 : 0;
  }
  return value;
}

std::vector<int> inverse_of(const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Shape resized(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

int checked_axis(std::string_view operation, const Tensor& x, int axis) {
  if (axis < -x.rank() || axis >= x.rank())
    refuse_operands(operation, {x}, fmt::format("it has no axis {}", axis));
  return axis < 0 ? axis + x.rank() : axis;
}

void refuse_operands(std::string_view operation, const std::vector<Tensor>& operands, std::string_view rule) {
  std::string list;
  for (const Tensor& operand : operands) {
    if (!list.empty()) list += &operand == &operands.back() ? " and " : ", ";
    list += fmt::format("{}{}", to_string(operand.dtype()), to_string(operand.shape()));
  }
  std::string where = last_parameter(operands);
  const auto is_it = [&](const Tensor& operand) { return source_name(operand) == where; };
  if (!where.empty()) where.insert(0, std::ranges::any_of(operands, is_it) ? "with " : "after ");
  const std::string line = describe(At::current());
  where += (where.empty() || line.empty() ? "" : ", ") + line;
  refuse("{} cannot take {}: {}{}", operation, list, rule, where.empty() ? "" : " (" + where + ')');
}

}  // namespace graph
}  // namespace levin
