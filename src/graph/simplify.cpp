#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <unordered_map>

#include "core/random.hpp"
#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"

namespace levin::graph {
namespace {

bool same_value(const Tensor& a, const Tensor& b) { return id_of(a) == id_of(b); }

bool is_one(const Tensor& x) { return node_of(x).op == Op::splat && node_of(x).attributes.value == 1; }

bool is_widened_bf16(const Node& node) {
  return node.op == Op::convert && node.operands[0].dtype() == DType::bf16;
}

bool swaps_last_axes(const Node& node) {
  if (node.op != Op::transpose) return false;
  std::vector<int> order(node.attributes.order.size());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[order.size() - 2], order.back());
  return order == node.attributes.order;
}

class Simplifier {
 public:
  std::vector<Tensor> operator()(const NodePtr& old, const std::vector<Tensor>& operands) {
    if (old->op == Op::input) return {};
    Node node{old->op, operands, old->results, old->attributes};
    if (const Tensor shortcut = find_shortcut(node); shortcut.defined()) return {shortcut};
    return add_once(std::move(node));
  }

 private:
  // Returns a value that equals the node's, or else may make the node cheaper.
  Tensor find_shortcut(Node& node) {
    if (node.operands.empty()) return {};
    const Type& type = node.results[0];
    Tensor first = node.operands[0];
    const Node& source = node_of(first);
    switch (node.op) {
      case Op::stop_gradient: return first;
      case Op::reshape:
      case Op::broadcast:
        if (source.op == Op::splat) return add_once({Op::splat, {}, {type}, source.attributes})[0];
        if (source.op == node.op) node.operands[0] = source.operands[0];
        return node.operands[0].shape() == type.shape ? node.operands[0] : Tensor();
      case Op::multiply:
        if (is_one(first)) return node.operands[1];
        return is_one(node.operands[1]) ? first : Tensor();
      case Op::convert:
        return type.dtype == DType::bf16 && is_widened_bf16(source) ? source.operands[0] : Tensor();
      case Op::take:
        if (!is_widened_bf16(source)) return {};
        return cast(take(source.operands[0], node.operands[1]), DType::f32);
      case Op::matmul:
        absorb_transpose(node.operands[0], node.attributes.transpose_a);
        absorb_transpose(node.operands[1], node.attributes.transpose_b);
        return {};
      default: return {};
    }
  }

  // It looks through the rounding of an operand to bf16.
  void absorb_transpose(Tensor& operand, bool& transposed) {
    const bool is_rounded = node_of(operand).op == Op::convert;
    const Node& source = node_of(is_rounded ? node_of(operand).operands[0] : operand);
    if (!swaps_last_axes(source)) return;
    const Tensor plain = source.operands[0];
    operand = is_rounded ? add_once({Op::convert, {plain}, {{operand.dtype(), plain.shape()}}})[0] : plain;
    transposed = !transposed;
  }

  std::vector<Tensor> add_once(Node node) {
    std::uint64_t hash =
        random::draw64(std::bit_cast<std::uint64_t>(node.attributes.value), static_cast<int>(node.op));
    for (const std::int64_t size : node.results[0].shape) hash = random::draw64(hash, size);
    for (const Tensor& operand : node.operands) hash = random::draw64(hash, node_of(operand).serial);
    std::vector<NodePtr>& candidates = seen_[hash];
    for (const NodePtr& twin : candidates) {
      if (twin->op == node.op && twin->results == node.results && twin->attributes == node.attributes &&
          std::ranges::equal(twin->operands, node.operands, same_value)) {
        return results_of(twin);
      }
    }
    auto results = add_node(std::move(node));
    candidates.push_back(Access::node(results[0]));
    return results;
  }

  std::unordered_map<std::uint64_t, std::vector<NodePtr>> seen_;
};

// The gradient of `linear_cross_entropy` finds the loss on its way. So unless the gradient needs the loss
// first, it can stand in for the forward operation, and the logits are computed only once.
std::map<const Node*, NodePtr> find_stand_ins(std::span<const Tensor> roots) {
  std::map<const Node*, NodePtr> stand_ins;
  std::vector<NodePtr> losses;
  for (const NodePtr& node : nodes_behind(roots)) {
    if (node->op == Op::linear_cross_entropy) losses.push_back(node);
    if (node->op != Op::linear_cross_entropy_gradient) continue;
    const auto needed = nodes_behind({&node->operands.back(), 1});
    for (const NodePtr& loss : losses) {
      if (std::equal(loss->operands.begin(), loss->operands.end(), node->operands.begin(), same_value) &&
          std::ranges::find(needed, loss) == needed.end()) {
        stand_ins[loss.get()] = node;
      }
    }
  }
  return stand_ins;
}

}  // namespace

std::vector<Tensor> simplify(std::span<const Tensor> roots) {
  std::vector<Tensor> simple = rewrite(roots, Simplifier());
  const auto stand_ins = find_stand_ins(simple);
  if (stand_ins.empty()) return simple;
  // A stand-in brings its old operands along, which the last pass merges with their copies.
  const auto merged = rewrite(simple, [&](const NodePtr& node, const std::vector<Tensor>&) {
    const auto found = stand_ins.find(node.get());
    return found == stand_ins.end() ? std::vector<Tensor>() : results_of(found->second);
  });
  return rewrite(merged, Simplifier());
}

}  // namespace levin::graph
