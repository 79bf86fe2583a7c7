#include "onnx/operations.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "levin/ops.hpp"

namespace levin::onnx {
namespace {

using graph::Op;

// A smaller table saves next to nothing in 8 bits.
constexpr std::int64_t kLeastInt8Rows = 1024;

Sizes ones(std::size_t rank) { return Sizes(rank, 1); }

Value splat(const Operation& operation) {
  const Sizes& shape = operation.shape();
  const DType dtype = operation.node().results[0].dtype;
  if (operation.free.number.is_fixed())
    return {{}, full({}, operation.attributes().value, dtype), {}, ones(shape.size()), shape};
  Values& graph = operation.graph;
  return {graph.cast(graph.size(operation.free.number), element_type_of(dtype)),
          {},
          ones(1),
          ones(shape.size()),
          shape};
}

Value reshaped(const Operation& operation) {
  Value x = operation.operands[0];
  const Sizes& shape = operation.shape();
  if (x.shape == shape) return x;
  Sizes compact = ones(shape.size());
  if (is_row(x.compact) && !shape.empty() && shape.back() == x.shape.back()) {
    compact.back() = x.compact.back();
  } else if (!is_single(x.compact)) {
    x = operation.graph.expanded(x);
    compact = shape;
  }
  return {x.name, x.weights, x.held, compact, shape};
}

// Applies `write` to the rows of the first operand, [n, width], under whatever leading axes they are held.
template <class Write>
Value by_rows(const Operation& operation, const Write& write) {
  const Value x = operation.graph.expanded(operation.operands[0]);
  Sizes form = x.held.size() > 2 && x.held.back() == x.shape.back() ? x.held : x.shape;
  const Name y = write(operation.graph.in_form(x, form));
  form.back() = operation.shape().back();
  return {y, {}, form, operation.shape(), operation.shape()};
}

Name factor(const Operation& operation, std::size_t index, bool is_transposed) {
  if (!is_transposed) return operation.plain(index);
  const Value& x = operation.operands[index];
  std::vector<int> order(x.shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  if (!x.weights.defined() || x.compact != x.shape || x.weights.rank() != 2 || x.held != x.shape)
    return operation.graph.transpose(operation.plain(index), {order.begin(), order.end()});
  const Sizes shape{x.shape[1], x.shape[0]};
  return operation.graph.plain({{}, transpose(x.weights, order), shape, shape, shape});
}

Value product(const Operation& operation) {
  const Name b = factor(operation, 1, operation.attributes().transpose_b);
  const auto multiply = [&](const Name& a) { return operation.graph.add("MatMul", {a, b}); };
  if (operation.shape().size() == 2 && !operation.attributes().transpose_a)
    return by_rows(operation, multiply);
  return operation.result(multiply(factor(operation, 0, operation.attributes().transpose_a)));
}

Value product_in_int8(const Operation& operation) {
  const Tensor& weights = operation.node().operands[1];
  const Array rows =
      operation.graph.compute(operation.attributes().transpose_b ? weights : transpose(weights, {1, 0}));
  return by_rows(operation, [&](const Name& x) {
    return int8_product(operation.graph, x, rows, graph::source_name(weights));
  });
}

Value normalized(const Operation& operation) {
  return by_rows(operation, [&](const Name& x) {
    return operation.graph.add(
        "LayerNormalization", {x, operation.plain(1), operation.plain(2)},
        {Attribute::integer("axis", -1),
         Attribute::number("epsilon", static_cast<float>(operation.attributes().value))});
  });
}

Name clamped(Values& graph, const Name& indices, const Size& count) {
  const Name last = count.is_fixed()
                        ? graph.scalar(ElementType::i32, static_cast<double>(count.constant_term() - 1))
                        : graph.cast(graph.add("Squeeze", {graph.size(count.plus(-1)), graph.integers({0})}),
                                     ElementType::i32);
  return graph.add("Clip", {indices, graph.scalar(ElementType::i32, 0), last});
}

Value taken(const Operation& operation) {
  Values& graph = operation.graph;
  const Value& table = operation.operands[0];
  if (table.compact[0] == Size(1))
    return {table.name, table.weights, table.held, table.compact, operation.shape()};
  // One index that is repeated gives one row that is.
  const bool is_repeated = is_single(operation.operands[1].compact);
  const Value indices = is_repeated ? operation.operands[1] : graph.expanded(operation.operands[1]);
  Name places = graph.in_form(indices, indices.held);
  // A field's id that a parameter has no row for is an error, as it is in a run.
  const Tensor& source = operation.node().operands[0];
  if (!nn::parameter_of(source) || graph::field_name(operation.node().operands[1]).empty())
    places = clamped(graph, places, table.shape[0]);
  const bool is_in_int8 = operation.int8 && nn::parameter_of(source) && source.dim(0) >= kLeastInt8Rows;
  Sizes held = indices.held;
  held.push_back(table.shape[1]);
  return {is_in_int8 ? int8_rows(graph, graph.compute(source), places, graph::source_name(source))
                     : graph.add("Gather", {graph.plain(table), places}),
          {},
          held,
          {indices.compact[0], table.shape[1]},
          operation.shape()};
}

Value scattered(const Operation& operation) {
  Values& graph = operation.graph;
  const Value& rows = operation.operands[2];
  if (operation.is_segments(1) && operation.shape()[0] == examples().plus(1)) {
    // A sum over each example's tokens, as in pooling. The first row is the padding's, which nothing reads.
    const Name is_token = graph.unsqueeze(graph.cast(operation.segments, ElementType::boolean), {2});
    const Name all = graph.in_form(graph.expanded(rows), {examples(), length(), rows.shape[1]});
    const Name kept = graph.add("Where", {is_token, all, graph.scalar(ElementType::f32, 0)});
    const Name sums =
        graph.add("ReduceSum", {kept, graph.integers({1})}, {Attribute::integer("keepdims", 0)});
    return operation.result(
        graph.add("Add", {operation.plain(0), graph.add("Pad", {sums, graph.integers({1, 0, 0, 0})})}));
  }
  const Name places = graph.unsqueeze(clamped(graph, operation.plain(1), operation.shape()[0]), {1});
  return operation.result(graph.add(
      "ScatterElements",
      {operation.plain(0), graph.add("Expand", {places, graph.sizes(rows.shape)}), graph.plain(rows)},
      {Attribute::text("reduction", "add")}));
}

Value sliced(const Operation& operation) {
  Values& graph = operation.graph;
  const int axis = operation.attributes().axis;
  const Size& start = operation.free.number;
  const Size& count = operation.shape()[axis];
  const Name stop = start.is_fixed() ? graph.size(count.plus(start.constant_term()))
                                     : graph.add("Add", {graph.size(start), graph.size(count)});
  return operation.result(
      graph.add("Slice", {operation.plain(0), graph.size(start), stop, graph.integers({axis})}));
}

Value joined(const Operation& operation) {
  std::vector<Name> parts;
  parts.reserve(operation.operands.size());
  for (const Value& part : operation.operands) parts.push_back(operation.graph.plain(part));
  return operation.result(
      operation.graph.add("Concat", parts, {Attribute::integer("axis", operation.attributes().axis)}));
}

Value reduced(const Operation& operation, std::string_view op) {
  Values& graph = operation.graph;
  return operation.result(graph.add(op, {operation.plain(0), graph.integers({operation.attributes().axis})},
                                    {Attribute::integer("keepdims", 0)}));
}

Value top_indices(const Operation& operation) {
  Values& graph = operation.graph;
  const Name indices = graph.add("TopK", {operation.plain(0), graph.size(operation.shape()[1])}, {}, 2)[1];
  return operation.result(graph.cast(indices, ElementType::i32));
}

// ONNX has the channels first. Runtimes cancel the transposes between two such operations.
Value over_patches(const Operation& operation, std::string_view op) {
  Values& graph = operation.graph;
  const graph::Patches& patches = operation.attributes().patches;
  const auto pair = [](std::string_view name, const graph::Patches::Pair& values) {
    return Attribute::integers(name, {values[0], values[1]});
  };
  const auto [top, left] = patches.padding;
  std::vector attributes{pair("kernel_shape", patches.size), pair("strides", patches.stride),
                         pair("dilations", patches.dilation),
                         Attribute::integers("pads", {top, left, top, left})};
  std::vector inputs{graph.transpose(operation.plain(0), {0, 3, 1, 2})};
  if (operation.node().op != Op::max_pool) {
    inputs.push_back(operation.plain(1));
    attributes.push_back(Attribute::integer("group", patches.groups));
  }
  if (operation.node().op == Op::convolution_input_gradient) {
    const auto uncovered = [&](int axis) {
      return (patches.image[axis] + 2 * patches.padding[axis] - patches.reach(axis)) % patches.stride[axis];
    };
    attributes.push_back(pair("output_padding", {uncovered(0), uncovered(1)}));
  }
  return operation.result(graph.transpose(graph.add(op, inputs, attributes), {0, 2, 3, 1}));
}

}  // namespace

void refuse_operation(const graph::Node& node) {
  refuse("this use of the operation {} cannot be exported to ONNX", name_of(node.op));
}

Value write_operation(const Operation& operation) {
  Values& graph = operation.graph;
  const graph::Node& node = operation.node();
  switch (node.op) {
    case Op::splat: return splat(operation);
    case Op::iota: return operation.result(graph.cast(graph.range(operation.shape()[0]), ElementType::i32));
    case Op::broadcast: {
      Value x = operation.operands[0];
      x.shape = operation.shape();
      return x;
    }
    case Op::reshape: return reshaped(operation);
    case Op::transpose:
      return operation.result(
          graph.transpose(operation.plain(0), {node.attributes.order.begin(), node.attributes.order.end()}));
    case Op::slice: return sliced(operation);
    case Op::concatenate: return joined(operation);
    case Op::take: return taken(operation);
    case Op::stop_gradient:
    case Op::after:
    case Op::quantize: return operation.operands[0];  // The product that follows quantizes in ONNX's way.
    case Op::top_indices: return top_indices(operation);
    case Op::reduce_sum: return reduced(operation, "ReduceSum");
    case Op::reduce_max: return reduced(operation, "ReduceMax");
    case Op::scatter_add: return scattered(operation);
    case Op::matmul: return product(operation);
    case Op::int8_matmul: return product_in_int8(operation);
    case Op::layer_norm: return normalized(operation);
    case Op::attention: return write_attention(operation);
    case Op::convolution: return over_patches(operation, "Conv");
    case Op::convolution_input_gradient: return over_patches(operation, "ConvTranspose");
    case Op::max_pool: return over_patches(operation, "MaxPool");
    case Op::lstm: return write_lstm(operation);
    default: break;
  }
  if (!is_elementwise(node.op)) refuse_operation(node);
  return write_elementwise(operation);
}

}  // namespace levin::onnx
