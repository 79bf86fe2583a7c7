// ONNX's own LSTM gives only the last cell, and takes no padding before a sequence. So this is a loop, with
// the step of graph/fused/lstm.cpp.

#include "onnx/operations.hpp"

namespace levin::onnx {
namespace {

// It carries the state and the segment of the token before, and reads a token's gates, segment and initial
// state. It has its own `matrix` [width, 4 * width], since OpenVINO reads nothing from around a loop.
Builder step_of(const Array& matrix, const Size& rows) {
  Builder body("/lstm/");
  const std::int64_t width = matrix.shape()[0];
  const Name weights = body.constant(Constant::of(ElementType::f32, matrix.shape(), matrix.bytes()));
  const Sizes state_shape{rows, 2 * width};
  const Name carried = body.input({"/lstm/state", ElementType::f32, state_shape});
  const Name last_segment = body.input({"/lstm/last_segment", ElementType::f32, {rows, 1}});
  const Name shares = body.input({"/lstm/gates", ElementType::f32, {rows, 4 * width}});
  // The cast also makes a copy. OpenVINO overwrites an input that is carried on as it is.
  const Name segment =
      body.cast(body.input({"/lstm/segment", ElementType::i32, {rows, 1}}), ElementType::f32);
  const Name initial = body.input({"/lstm/initial", ElementType::f32, state_shape});

  const Attribute columns = Attribute::integer("axis", 1);
  const auto split = [&](const Name& x, int count) {
    return body.add("Split", {x}, {columns, Attribute::integer("num_outputs", count)}, count);
  };
  const auto gated = [&](const Name& gate, const Name& x) {
    return body.add("Mul", {body.add("Sigmoid", {gate}), x});
  };
  const std::vector<Name> before =
      split(body.add("Where", {body.add("Equal", {segment, last_segment}), carried, initial}), 2);
  const std::vector<Name> gates =
      split(body.add("Add", {shares, body.add("MatMul", {before[0], weights})}), 4);
  const Name cell =
      body.add("Add", {gated(gates[1], before[1]), gated(gates[0], body.add("Tanh", {gates[2]}))});
  const Name state = body.add("Concat", {gated(gates[3], body.add("Tanh", {cell})), cell}, {columns});

  body.output({"/lstm/next_state", ElementType::f32, state_shape}, state);
  body.output({"/lstm/next_segment", ElementType::f32, {rows, 1}}, segment);
  body.output(
      {"/lstm/result", ElementType::f32, state_shape},
      body.add("Where", {body.cast(segment, ElementType::boolean), state, body.scalar(ElementType::f32, 0)}));
  return body;
}

}  // namespace

Value write_lstm(const Operation& operation) {
  Values& graph = operation.graph;
  const Size& rows = operation.shape()[0];
  const std::int64_t width = operation.node().operands[1].dim(1);
  if (!operation.operands[1].weights.defined()) refuse_operation(operation.node());
  const Array weights = graph.compute(transpose(operation.node().operands[1], {1, 0}));
  const auto zeros = [&](std::int64_t columns) {
    return graph.add("Expand", {graph.scalar(ElementType::f32, 0), graph.sizes({rows, columns})});
  };
  const auto swap_axes = [&](const Name& x) { return graph.transpose(x, {1, 0, 2}); };
  const std::int64_t direction = operation.attributes().reversed ? 1 : 0;
  const std::vector<Name> results =
      graph.add("Scan",
                {zeros(2 * width), zeros(1), swap_axes(operation.plain(0)),
                 swap_axes(graph.unsqueeze(operation.plain(2), {2})), swap_axes(operation.plain(3))},
                {Attribute::graph("body", step_of(weights, rows)), Attribute::integer("num_scan_inputs", 3),
                 Attribute::integers("scan_input_directions", {direction, direction, direction}),
                 Attribute::integers("scan_output_directions", {direction})},
                3);
  return operation.result(swap_axes(results[2]));
}

}  // namespace levin::onnx
