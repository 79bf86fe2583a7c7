#include "graph/node.hpp"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <unordered_set>

#include "core/fail.hpp"
#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin {

Tensor::Tensor(double value, DType dtype) : Tensor(full({}, value, dtype)) {}

DType Tensor::dtype() const { return graph::node_of(*this).results[result_].dtype; }
const Shape& Tensor::shape() const { return graph::node_of(*this).results[result_].shape; }
std::int64_t Tensor::dim(int axis) const { return shape()[graph::checked_axis("dim", *this, axis)]; }

}  // namespace levin

namespace levin::graph {
namespace {

// Frees a chain in a loop. Destructors calling each other would overflow the stack on a deep graph.
void destroy(Node* node) {
  std::vector<Tensor> pending = std::move(node->operands);
  delete node;
  while (!pending.empty()) {
    const Tensor last = std::move(pending.back());
    pending.pop_back();
    if (Access::node(last).use_count() > 1) continue;
    auto& operands = const_cast<Node&>(node_of(last)).operands;
    std::move(operands.begin(), operands.end(), std::back_inserter(pending));
    operands.clear();
  }
}

}  // namespace

const NodePtr& Access::node(const Tensor& tensor) {
  if (!tensor.node_) refuse("an operation was given an empty Tensor: assign it a value first");
  return tensor.node_;
}

Tensor Access::tensor(NodePtr node, int result) {
  Tensor tensor;
  tensor.node_ = std::move(node);
  tensor.result_ = result;
  return tensor;
}

std::vector<Tensor> results_of(const NodePtr& node) {
  std::vector<Tensor> results(node->results.size());
  for (int i = 0; i < std::ssize(results); ++i) results[i] = Access::tensor(node, i);
  return results;
}

std::vector<Tensor> add_node(Node node) {
  static std::atomic<std::uint64_t> nodes_made = 0;
  if (!node.keys.defined()) node.keys = derive_keys(node);
  node.place = At::current();
  note_mixing(node);
  node.serial = ++nodes_made;
  return results_of(NodePtr(new Node(std::move(node)), destroy));
}

Tensor make(Op op, std::vector<Tensor> operands, Type type, Attributes attributes) {
  return add_node({op, std::move(operands), {std::move(type)}, std::move(attributes)}).front();
}

Tensor input(std::string name, Type type, std::any source) {
  return add_node({.results = {std::move(type)},
                   .attributes = {.name = std::move(name)},
                   .source = std::move(source)})
      .front();
}

std::vector<NodePtr> nodes_behind(std::span<const Tensor> roots) {
  std::vector<NodePtr> nodes;
  std::unordered_set<const Node*> seen;
  const auto visit = [&](const Tensor& tensor) {
    if (seen.insert(&node_of(tensor)).second) nodes.push_back(Access::node(tensor));
  };
  for (const Tensor& root : roots) visit(root);
  for (std::size_t next = 0; next < nodes.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows
    for (const Tensor& operand : nodes[next]->operands) visit(operand);
  }
  std::sort(nodes.begin(), nodes.end(),
            [](const NodePtr& a, const NodePtr& b) { return a->serial < b->serial; });
  return nodes;
}

std::vector<Tensor> inputs_behind(std::span<const Tensor> roots) {
  std::vector<Tensor> inputs;
  for (const NodePtr& node : nodes_behind(roots)) {
    if (node->op == Op::input) inputs.push_back(Access::tensor(node, 0));
  }
  return inputs;
}

}  // namespace levin::graph
