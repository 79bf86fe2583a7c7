#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/internal_ops.hpp"
#include "onnx/operations.hpp"

namespace levin::onnx {
namespace {

using graph::Op;

Name wrapped_to_u32(Builder& graph, const Name& x) {
  return graph.add("BitwiseAnd", {x, graph.scalar(ElementType::i64, UINT32_MAX)});
}

Name converted(Builder& graph, Name x, DType from, DType to) {
  if (to == DType::bf16 || to == DType::f16)
    return graph.cast(graph.cast(x, to == DType::bf16 ? ElementType::bf16 : ElementType::f16),
                      ElementType::f32);
  if (from == DType::f32 && graph::is_integer(to)) {
    // Levin saturates, where ONNX leaves the result open.
    const bool is_signed = to == DType::i32;
    x = graph.add("Clip",
                  {x, graph.scalar(ElementType::f32, is_signed ? INT32_MIN : 0),
                   graph.scalar(ElementType::f32, std::nextafter(is_signed ? 0x1p31F : 0x1p32F, 0.0F))});
  }
  x = graph.cast(x, element_type_of(to));
  return from == DType::i32 && to == DType::u32 ? wrapped_to_u32(graph, x) : x;
}

// In the order that runtimes know and fuse.
Name gelu(Builder& graph, const Name& x) {
  const auto number = [&](double value) { return graph.scalar(ElementType::f32, value); };
  const Name error = graph.add("Erf", {graph.add("Div", {x, number(std::numbers::sqrt2)})});
  return graph.add("Mul", {graph.add("Mul", {x, graph.add("Add", {error, number(1)})}), number(0.5)});
}

Name applied(Builder& graph, const graph::Node& node, const std::vector<Name>& x) {
  const DType dtype = node.results[0].dtype;
  const auto arithmetic = [&](std::string_view op) {
    return dtype == DType::u32 ? wrapped_to_u32(graph, graph.add(op, x)) : graph.add(op, x);
  };
  const auto bitwise = [&](const std::string& op) {
    return graph.add(dtype == DType::boolean ? op : "Bitwise" + op, x);
  };
  switch (node.op) {
    case Op::abs: return graph.add("Abs", x);
    case Op::sqrt: return graph.add("Sqrt", x);
    case Op::exp: return graph.add("Exp", x);
    case Op::log: return graph.add("Log", x);
    case Op::sin: return graph.add("Sin", x);
    case Op::cos: return graph.add("Cos", x);
    case Op::tanh: return graph.add("Tanh", x);
    case Op::erf: return graph.add("Erf", x);
    case Op::gelu: return gelu(graph, x[0]);
    case Op::divide: return graph.add("Div", x);
    case Op::add: return arithmetic("Add");
    case Op::subtract: return arithmetic("Sub");
    case Op::multiply: return arithmetic("Mul");
    case Op::maximum: return graph.add("Max", x);
    case Op::minimum: return graph.add("Min", x);
    case Op::equal: return graph.add("Equal", x);
    case Op::less: return graph.add("Less", x);
    case Op::less_equal: return graph.add("LessOrEqual", x);
    case Op::bit_and: return bitwise("And");
    case Op::bit_or: return bitwise("Or");
    case Op::bit_xor: return bitwise("Xor");
    case Op::shift_right:
      return graph.add("Div", {x[0], graph.scalar(ElementType::i64, std::exp2(node.attributes.value))});
    case Op::convert: return converted(graph, x[0], node.operands[0].dtype(), dtype);
    case Op::select:
      if (dtype != DType::boolean) return graph.add("Where", x);
      // ONNX Runtime has no Where of booleans.
      return graph.add("Or",
                       {graph.add("And", {x[0], x[1]}), graph.add("And", {graph.add("Not", {x[0]}), x[2]})});
    default: refuse_operation(node);
  }
}

}  // namespace

// Where the other operands are single numbers or one row, the work is done in the shape that a whole operand
// is held in.
Value write_elementwise(const Operation& operation) {
  const std::vector<Value>& operands = operation.operands;
  Sizes compact = operands[0].compact;
  for (const Value& x : operands) {
    for (std::size_t axis = 0; axis < compact.size(); ++axis) {
      if (compact[axis] == Size(1)) compact[axis] = x.compact[axis];
    }
  }
  const Sizes* held = nullptr;
  for (const Value& x : operands) {
    if (x.compact == compact && (held == nullptr || x.held.size() > held->size())) held = &x.held;
  }
  const auto suits_held = [&](const Value& x) {
    return x.compact == compact || is_single(x.compact) ||
           (is_row(x.compact) && !held->empty() && held->back() == compact.back());
  };
  const bool keeps_held = held != nullptr && std::ranges::all_of(operands, suits_held);
  const Sizes form = keeps_held ? *held : compact;
  const auto form_of = [&](const Value& x) {
    if (x.compact == compact) return Sizes(form);
    if (!keeps_held) return x.compact;
    return is_single(x.compact) ? Sizes() : Sizes{compact.back()};
  };
  std::vector<Name> names;
  names.reserve(operands.size());
  for (const Value& x : operands) names.push_back(operation.graph.in_form(x, form_of(x)));
  return {applied(operation.graph, operation.node(), names), {}, form, compact, operation.shape()};
}

}  // namespace levin::onnx
