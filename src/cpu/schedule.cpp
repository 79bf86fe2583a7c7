#include "cpu/schedule.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <unordered_map>
#include <unordered_set>

namespace levin::cpu {
namespace {

using graph::Node;
using graph::node_of;
using graph::NodePtr;
using graph::Op;

bool is_alias(Op op) { return op == Op::reshape || op == Op::after; }

bool takes_epilogue(Op op) {
  return is_product(op) || op == Op::convolution || op == Op::convolution_input_gradient;
}

// A view exists if the axes that a broadcast keeps are neighbours.
std::optional<OperandView> broadcast_view(const Node& node) {
  if (node.op != Op::broadcast) return std::nullopt;
  const Tensor& source = node.operands[0];
  const Shape& shape = node.results[0].shape;
  OperandView view{stored_value(source), 1, 1, true};
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (source.dim(axis) == 1) {
      if (view.period > 1) view.repeat *= shape[axis];
    } else if (view.repeat > 1) {
      return std::nullopt;
    } else {
      view.period *= shape[axis];
    }
  }
  return view;
}

// Stored only if something other than a loop reads it.
bool is_virtual(const Node& node) { return node.op == Op::splat || broadcast_view(node).has_value(); }

// Collectives, and the nodes that gather their operands.
std::unordered_set<const Node*> find_sending_nodes(const std::vector<NodePtr>& nodes) {
  std::unordered_set<const Node*> sending;
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const NodePtr& node) {
    if (is_collective(node->op)) sending.insert(node.get());
    if (!sending.contains(node.get())) return;
    for (const Tensor& operand : node->operands) {
      const Node& source = node_of(operand);
      if (source.op == Op::concatenate || is_alias(source.op)) sending.insert(&source);
    }
  });
  return sending;
}

// The order of tracing, except that a cheap node follows its operand at once where that frees the operand
// or finds it in cache. So a gradient is added to its running sum as soon as it exists. Collectives too
// start at once, but nothing follows them early, so they overlap the work in between.
std::vector<NodePtr> order_nodes(std::span<const Tensor> roots) {
  const std::vector<NodePtr> nodes = graph::nodes_behind(roots);
  std::vector<NodePtr> order;
  std::unordered_set<const Node*> placed;
  const auto place_if_ready = [&](const NodePtr& node) {
    const auto is_placed = [&](const Tensor& operand) { return placed.contains(&node_of(operand)); };
    if (std::ranges::all_of(node->operands, is_placed) && placed.insert(node.get()).second)
      order.push_back(node);
  };

  // What loops make from leaves alone can come first at no cost, since a loop waits until it is needed.
  std::map<graph::ValueId, std::vector<NodePtr>> users;
  for (const NodePtr& node : nodes) {
    for (const Tensor& operand : node->operands) users[graph::id_of(operand)].push_back(node);
    if (is_leaf(node->op) || is_elementwise(node->op) || is_alias(node->op) || is_virtual(*node))
      place_if_ready(node);
  }

  const std::unordered_set<const Node*> sending = find_sending_nodes(nodes);
  // A scatter holds a whole gradient until its own part is cut out, so only the last few stay under way.
  constexpr std::size_t kOpenScatters = 3;
  std::deque<graph::ValueId> scatters;
  std::size_t followed = order.size();
  for (const NodePtr& next : nodes) {
    for (place_if_ready(next); followed < order.size(); ++followed) {
      if (order[followed]->op == Op::reduce_scatter) scatters.push_back({order[followed]->serial});
      for (; scatters.size() > kOpenScatters; scatters.pop_front())
        std::ranges::for_each(users[scatters.front()], place_if_ready);
      if (is_collective(order[followed]->op)) continue;
      for (const Tensor& result : graph::results_of(order[followed])) {
        const std::vector<NodePtr>& readers = users[graph::id_of(result)];
        for (const NodePtr& user : readers) {
          const bool frees_operand = is_elementwise(user->op) && readers.size() == 1;
          if (frees_operand || is_alias(user->op) || user->op == Op::sum_of_squares ||
              sending.contains(user.get()))
            place_if_ready(user);
        }
      }
    }
  }
  return order;
}

// A stage stays open, and takes in the elementwise users of its values, until something else needs one of
// them. Nothing outside depends on an open stage, so merging two never makes a cycle.
class Fuser {
 public:
  std::vector<Stage> run(std::span<const Tensor> roots) {
    for (const NodePtr& node : order_nodes(roots)) add(node);
    for (const Tensor& root : roots) require(stored_value(root));
    for (Stage& stage : stages_) {
      for (const NodePtr& node : stage.loop) {
        if (stored_.contains(node.get())) stage.loop_results.push_back(graph::Access::tensor(node, 0));
      }
    }
    return std::move(stages_);
  }

 private:
  using OpenStage = std::shared_ptr<Stage>;

  void add(const NodePtr& node) {
    if (node->op == Op::input || node->op == Op::literal || is_alias(node->op) || is_virtual(*node)) return;
    if (is_elementwise(node->op)) return add_to_loop(node);
    // A product that stayed open past other work would keep its operands alive.
    close(open_product_.lock());
    for (const Tensor& operand : node->operands) require(stored_value(operand));
    if (takes_epilogue(node->op)) {
      open_product_ = open_[node.get()] = std::make_shared<Stage>(Stage{node});
    } else {
      stages_.push_back({node});
    }
  }

  void add_to_loop(const NodePtr& node) {
    std::vector<Tensor> direct;
    for (const Tensor& operand : node->operands) {
      const OperandView view = view_of(operand);
      if (node_of(view.source).op == Op::splat) continue;
      view.is_broadcast ? require(view.source) : direct.push_back(view.source);
    }
    auto stage = std::make_shared<Stage>();
    for (const Tensor& source : direct) {
      const OpenStage other = open_stage_of(source);
      other ? merge(stage, other) : require(source);
    }
    stage->loop.push_back(node);
    open_[node.get()] = stage;
  }

  // Leaves the union in `stage`. The one with the product, or else the longer one, takes in the other.
  void merge(OpenStage& stage, OpenStage other) {
    if (other == stage) return;
    if (other->operation || (!stage->operation && other->loop.size() > stage->loop.size()))
      std::swap(stage, other);
    for (const NodePtr& node : other->loop) {
      stage->loop.push_back(node);
      open_[node.get()] = stage;
    }
  }

  // Makes sure that `value` is in memory by the next stage.
  void require(const Tensor& value) {
    const Node& node = node_of(value);
    if (!stored_.insert(&node).second) return;
    if (!is_virtual(node)) return close(open_stage_of(value));
    if (node.op == Op::broadcast) require(stored_value(node.operands[0]));
    stages_.push_back({.loop = {graph::Access::node(value)}});
  }

  OpenStage open_stage_of(const Tensor& value) const {
    const auto found = open_.find(&node_of(value));
    return found == open_.end() ? nullptr : found->second;
  }

  void close(const OpenStage& stage) {
    if (!stage) return;
    open_.erase(stage->operation.get());
    for (const NodePtr& node : stage->loop) open_.erase(node.get());
    stages_.push_back(std::move(*stage));
  }

  std::vector<Stage> stages_;
  std::unordered_map<const Node*, OpenStage> open_;
  std::weak_ptr<Stage> open_product_;
  std::unordered_set<const Node*> stored_;
};

}  // namespace

Tensor stored_value(Tensor x) {
  while (is_alias(node_of(x).op)) x = Tensor(node_of(x).operands[0]);
  return x;
}

OperandView view_of(const Tensor& operand) {
  const Tensor value = stored_value(operand);
  return broadcast_view(node_of(value)).value_or(OperandView{value, 1, value.size()});
}

std::vector<Stage> schedule(std::span<const Tensor> roots) { return Fuser().run(roots); }

}  // namespace levin::cpu
