// Attention over whole rows, with a mask that the layers share. graph/fused/attention.cpp defines it.

#include <cmath>
#include <limits>

#include "onnx/operations.hpp"

namespace levin::onnx {
namespace {

constexpr std::size_t kSegments = 3;
constexpr std::size_t kBias = 6;
constexpr std::size_t kRotation = 7;

// What is added to the scores: [rows, 1 or heads, queries, keys].
Name mask_of(const Operation& operation) {
  Values& graph = operation.graph;
  const graph::Attributes& attributes = operation.attributes();
  const auto integer = [&](std::int64_t value) {
    return graph.scalar(ElementType::i64, static_cast<double>(value));
  };
  const Name segments = operation.plain(kSegments);
  const Name places = graph.range(operation.shape()[1]);
  const Name distances = graph.add("Sub", {places, graph.unsqueeze(places, {1})});

  Name visible = graph.add("Equal", {graph.unsqueeze(segments, {1, 3}), graph.unsqueeze(segments, {1, 2})});
  const auto keep_up_to = [&](const Name& x, int most) {
    visible = graph.add("And", {visible, graph.add("LessOrEqual", {x, integer(most)})});
  };
  if (attributes.causal) keep_up_to(distances, 0);
  if (attributes.window > 0) keep_up_to(graph.add("Abs", {distances}), attributes.window);
  Name mask = graph.add("Where", {visible, graph.scalar(ElementType::f32, 0),
                                  graph.scalar(ElementType::f32, std::numeric_limits<float>::lowest())});

  const Tensor& bias = operation.node().operands[kBias];
  if (bias.rank() == 0) return mask;
  const std::int64_t reach = bias.dim(1) / 2;
  const Name columns =
      graph.add("Clip", {graph.add("Add", {distances, integer(reach)}), integer(0), integer(2 * reach)});
  return graph.add(
      "Add", {mask, graph.add("Gather", {operation.plain(kBias), columns}, {Attribute::integer("axis", 1)})});
}

// `x` is [rows, heads, length, head width].
Name rotated(const Operation& operation, const Name& x) {
  Values& graph = operation.graph;
  const Attribute last_axis = Attribute::integer("axis", 3);
  const auto halves = [&](const Name& y) {
    return graph.add("Split", {y}, {last_axis, Attribute::integer("num_outputs", 2)}, 2);
  };
  const auto joined = [&](const Name& a, const Name& b) { return graph.add("Concat", {a, b}, {last_axis}); };
  const std::vector<Name> turn =
      halves(graph.unsqueeze(operation.plain(kRotation), {1}));  // Cosines and sines.
  const std::vector<Name> parts = halves(x);
  return graph.add(
      "Add", {graph.add("Mul", {x, joined(turn[0], turn[0])}),
              graph.add("Mul", {joined(parts[1], parts[0]), joined(graph.add("Neg", {turn[1]}), turn[1])})});
}

}  // namespace

Value write_attention(const Operation& operation) {
  if (operation.attributes().value != 0) refuse_operation(operation.node());  // It has dropout.
  Values& graph = operation.graph;
  const std::int64_t width = operation.node().results[0].shape[2];
  const std::int64_t heads = operation.attributes().heads;
  const std::int64_t head_width = width / heads;
  const auto by_head = [&](std::size_t index, const std::vector<std::int64_t>& order) {
    // A size of 0 keeps the operand's.
    return graph.transpose(
        graph.add("Reshape", {operation.plain(index), graph.integers({0, 0, heads, head_width})}), order);
  };
  const std::vector<std::int64_t> heads_first{0, 2, 1, 3};
  const bool rotates = operation.node().operands[kRotation].rank() > 0;
  const Name queries = rotates ? rotated(operation, by_head(0, heads_first)) : by_head(0, heads_first);
  const Name keys = rotates ? graph.transpose(rotated(operation, by_head(1, heads_first)), {0, 1, 3, 2})
                            : by_head(1, {0, 2, 3, 1});
  const Name scores =
      graph.add("Mul", {graph.add("MatMul", {queries, keys}),
                        graph.scalar(ElementType::f32, 1 / std::sqrt(static_cast<double>(head_width)))});
  const Name weights = graph.add("Softmax", {graph.add("Add", {scores, mask_of(operation)})},
                                 {Attribute::integer("axis", -1)});
  const Name mixed = graph.transpose(graph.add("MatMul", {weights, by_head(2, heads_first)}), heads_first);
  const Name result = graph.add("Reshape", {mixed, graph.integers({0, 0, width})});
  // No answer depends on the batch's own padding, so only other tokens of the segment 0 need their zeros.
  if (operation.is_segments(kSegments)) return operation.result(result);
  const Name counts = graph.unsqueeze(graph.cast(operation.plain(kSegments), ElementType::boolean), {2});
  return operation.result(graph.add("Where", {counts, result, graph.scalar(ElementType::f32, 0)}));
}

}  // namespace levin::onnx
