#pragma once

#include <any>
#include <array>
#include <compare>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "graph/op.hpp"
#include "levin/tensor.hpp"

namespace levin::graph {

struct Type {
  DType dtype = DType::f32;
  Shape shape;

  std::int64_t byte_size() const { return element_count(shape) * static_cast<std::int64_t>(size_of(dtype)); }
  bool operator==(const Type&) const = default;
};

/// The windows that a convolution or a pooling slides over an image. Each pair is for its height and width.
struct Patches {
  using Pair = std::array<int, 2>;

  Pair image{}, size{}, stride{}, padding{}, dilation{};
  int groups = 0;

  int reach(int axis) const { return dilation[axis] * (size[axis] - 1) + 1; }
  int count(int axis) const { return (image[axis] + 2 * padding[axis] - reach(axis)) / stride[axis] + 1; }
  bool operator==(const Patches&) const = default;
};

/// op_table.inc says which of these an operation reads.
struct Attributes {
  std::string name;
  double value = 0;
  int axis = 0;
  std::int64_t start = 0;
  std::vector<int> order;
  bool transpose_a = false;
  bool transpose_b = false;
  int heads = 0;
  bool causal = false;
  int window = 0;
  bool coarse = false;
  Array literal;
  Patches patches;
  bool reversed = false;

  bool operator==(const Attributes&) const = default;
};

/// Where in the user's program a node was made.
struct Place {
  SourceLine line;
  bool is_exact = false;  ///< Else the line is that of an earlier call.
  Op gradient_of = Op::input;
};

struct Node {
  Op op = Op::input;
  std::vector<Tensor> operands;
  std::vector<Type> results;
  Attributes attributes;

  /// Grows with each node made, so it sorts operands before their users, in the order of tracing.
  std::uint64_t serial = 0;

  /// Whose data each element of the results is, if that is known (see keys.hpp).
  Tensor keys;

  /// Of an input: whatever its maker attached, such as the parameter that feeds it.
  std::any source;

  Place place;
};

using NodePtr = std::shared_ptr<const Node>;

struct Access {
  static const NodePtr& node(const Tensor& tensor);
  static int result(const Tensor& tensor) { return tensor.result_; }
  static Tensor tensor(NodePtr node, int result);
};

inline const Node& node_of(const Tensor& tensor) { return *Access::node(tensor); }
inline Type type_of(const Tensor& tensor) { return {tensor.dtype(), tensor.shape()}; }

/// A tensor's identity, as a key for maps.
struct ValueId {
  std::uint64_t serial = 0;
  int result = 0;

  auto operator<=>(const ValueId&) const = default;
};

inline ValueId id_of(const Tensor& tensor) { return {node_of(tensor).serial, Access::result(tensor)}; }

std::vector<Tensor> results_of(const NodePtr& node);

/// Adds a node, with no checks, and returns its results.
std::vector<Tensor> add_node(Node node);
Tensor make(Op op, std::vector<Tensor> operands, Type type, Attributes attributes = {});

/// A value that each run of a program is given.
Tensor input(std::string name, Type type, std::any source = {});

/// All nodes that `roots` depend on, in the order in which they were made.
std::vector<NodePtr> nodes_behind(std::span<const Tensor> roots);

/// The inputs that `roots` depend on, in the same order.
std::vector<Tensor> inputs_behind(std::span<const Tensor> roots);

}  // namespace levin::graph
