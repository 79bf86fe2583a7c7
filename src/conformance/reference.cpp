#include "conformance/reference.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "graph/rewrite.hpp"

namespace levin::conformance {
namespace {

using graph::Node;
using graph::Op;
using Operands = std::vector<const Values*>;

void find_coordinates(std::int64_t index, const Shape& shape, Shape& coordinates) {
  for (auto axis = std::ssize(shape) - 1; axis >= 0; index /= shape[axis--])
    coordinates[axis] = index % shape[axis];
}

// A coordinate on an axis of size 1 counts as 0, which broadcasts.
std::int64_t flat_index(const Shape& coordinates, const Shape& shape) {
  std::int64_t index = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    index = index * shape[axis] + (shape[axis] == 1 ? 0 : coordinates[axis]);
  }
  return index;
}

std::int64_t clamped_row(const Node& node, double index) {
  return std::clamp<std::int64_t>(static_cast<std::int64_t>(index), 0, node.operands[0].dim(0) - 1);
}

double reduce(const Node& node, const Values& x, Shape at) {
  const int axis = node.attributes.axis;
  at.insert(at.begin() + axis, 0);
  double total = node.op == Op::reduce_max ? -INFINITY : 0;
  for (; at[axis] < node.operands[0].dim(axis); ++at[axis]) {
    const double value = x[flat_index(at, node.operands[0].shape())];
    total = node.op == Op::reduce_sum ? total + value : std::isnan(value) ? value : std::max(total, value);
  }
  return total;
}

double dot(const Node& node, const Operands& in, std::int64_t index) {
  const Shape& shape = node.results[0].shape;
  const std::int64_t m = shape[shape.size() - 2];
  const std::int64_t n = shape.back();
  const bool transpose_a = node.attributes.transpose_a;
  const std::int64_t depth = node.operands[0].dim(transpose_a ? -2 : -1);
  const std::int64_t item = index / (m * n);
  const std::int64_t row = index / n % m;
  const std::int64_t column = index % n;
  double total = 0;
  for (std::int64_t k = 0; k < depth; ++k) {
    total += (*in[0])[item * m * depth + (transpose_a ? k * m + row : row * depth + k)] *
             (*in[1])[item * n * depth + (node.attributes.transpose_b ? column * depth + k : k * n + column)];
  }
  return total;
}

double index_of_rank(const Values& x, std::int64_t width, const Shape& at) {
  Shape order(width);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::int64_t index) { return x[at[0] * width + index]; });
  return static_cast<double>(order[at[1]]);
}

// The element of the result at the flat `index`, whose coordinates `at` may be changed.
double result_at(const Node& node, const Operands& in, std::int64_t index, Shape& at) {
  const graph::Attributes& attributes = node.attributes;
  const auto read = [&](std::size_t operand, const Shape& place) {
    return (*in[operand])[flat_index(place, node.operands[operand].shape())];
  };
  const auto own = [&](std::size_t operand) { return operand < in.size() ? (*in[operand])[index] : 0; };
  switch (node.op) {
    case Op::splat: return attributes.value;
    case Op::literal: return attributes.literal.at(index);
    case Op::iota: return static_cast<double>(index);
    case Op::reshape:
    case Op::stop_gradient:
    case Op::after:
    case Op::all_reduce:
    case Op::reduce_scatter:
    case Op::all_gather:
    case Op::scatter_add: return own(0);
    case Op::broadcast: return read(0, at);
    case Op::transpose: {
      Shape source(at.size());
      for (std::size_t axis = 0; axis < at.size(); ++axis) source[attributes.order[axis]] = at[axis];
      return read(0, source);
    }
    case Op::slice: at[attributes.axis] += attributes.start; return read(0, at);
    case Op::concatenate: {
      std::size_t part = 0;
      while (at[attributes.axis] >= node.operands[part].dim(attributes.axis)) {
        at[attributes.axis] -= node.operands[part++].dim(attributes.axis);
      }
      return read(part, at);
    }
    case Op::take: at[0] = clamped_row(node, (*in[1])[at[0]]); return read(0, at);
    case Op::reduce_sum:
    case Op::reduce_max: return reduce(node, *in[0], at);
    case Op::top_indices: return index_of_rank(*in[0], node.operands[0].dim(1), at);
    case Op::matmul: return dot(node, in, index);
    default: return elementwise_result(node, own(0), own(1), own(2));
  }
}

Values compute(const Node& node, const Operands& in) {
  const Shape& shape = node.results[0].shape;
  Values result(element_count(shape));
  Shape at(shape.size());
  for (std::int64_t index = 0; index < std::ssize(result); ++index) {
    if (!is_elementwise(node.op)) find_coordinates(index, shape, at);
    result[index] = result_at(node, in, index, at);
  }
  for (std::int64_t i = 0; node.op == Op::scatter_add && i < std::ssize(*in[2]); ++i) {
    result[clamped_row(node, (*in[1])[i / shape[1]]) * shape[1] + i % shape[1]] += (*in[2])[i];
  }
  return result;
}

}  // namespace

std::vector<Values> evaluate(std::span<const Tensor> outputs, std::span<const Tensor> inputs,
                             std::span<const Values> input_values) {
  const std::vector<Tensor> roots = graph::decompose(outputs);
  std::map<const Node*, Values> values;
  for (std::size_t i = 0; i < inputs.size(); ++i) values[&graph::node_of(inputs[i])] = input_values[i];
  for (const graph::NodePtr& node : graph::nodes_behind(roots)) {
    if (node->op == Op::input) continue;
    Operands operands;
    for (const Tensor& operand : node->operands) operands.push_back(&values.at(&graph::node_of(operand)));
    values[node.get()] = compute(*node, operands);
  }
  std::vector<Values> results;
  results.reserve(roots.size());
  for (const Tensor& root : roots) results.push_back(values.at(&graph::node_of(root)));
  return results;
}

Values values_of(const Array& array) {
  Values values(array.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = array.at(static_cast<std::int64_t>(i));
  return values;
}

}  // namespace levin::conformance
