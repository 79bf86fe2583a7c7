#pragma once

#include <vector>

#include "onnx/free_graph.hpp"
#include "onnx/values.hpp"

/// The ONNX form of each operation.
namespace levin::onnx {

/// One node to write, and what its operands have become.
struct Operation {
  const graph::Node& node() const { return *free.node; }
  const graph::Attributes& attributes() const { return node().attributes; }
  const Sizes& shape() const { return free.shapes.front(); }

  /// An operand in its own shape.
  Name plain(std::size_t index) const { return graph.plain(operands[index]); }
  Value result(Name name) const { return Value::of(std::move(name), shape()); }

  /// Whether an operand is the batch's own segments: a row's number from 1, and 0 at padding.
  bool is_segments(std::size_t index) const {
    const Value& x = operands[index];
    return !segments.empty() && x.name == segments && x.compact == x.shape;
  }

  Values& graph;
  const FreeNode& free;
  std::vector<Value> operands;
  const Name& segments;
  bool int8 = false;
};

/// Gives the first result. No operation that is written reads another of any node.
Value write_operation(const Operation& operation);

Value write_elementwise(const Operation& operation);
Value write_attention(const Operation& operation);
Value write_lstm(const Operation& operation);

/// `x` [..., in] by the transpose of `weights` [out, in], and the rows of `table` at `indices`, in 8 bits.
Name int8_product(Builder& graph, const Name& x, const Array& weights, std::string_view label);
Name int8_rows(Builder& graph, const Array& table, const Name& indices, std::string_view label);

[[noreturn]] void refuse_operation(const graph::Node& node);

}  // namespace levin::onnx
