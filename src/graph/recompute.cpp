// Gradient checkpointing (Chen and others, 2016), with the checkpoints found in the graph. The forward pass
// is cut into stretches. What crosses a cut is kept, and the rest is computed again when its gradient is due.

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"

namespace levin::graph {
namespace {

// Loops and views take no memory of their own, or not for long.
bool is_stored(Op op) {
  return !is_leaf(op) && !is_elementwise(op) && !is_view(op) && op != Op::stop_gradient;
}

double bytes_of(const Node& node) {
  std::int64_t bytes = 0;
  for (const Type& type : node.results) bytes += type.byte_size();
  return static_cast<double>(bytes);
}

std::vector<NodePtr> activations_behind(const Tensor& objective, std::span<const Tensor> weights) {
  constexpr int kWeight = 1;
  constexpr int kData = 2;
  std::map<const Node*, int> sources;
  for (const Tensor& weight : weights) sources[&node_of(weight)] = kWeight;
  std::vector<NodePtr> activations;
  for (const NodePtr& node : nodes_behind({&objective, 1})) {
    int& own = sources.try_emplace(node.get(), node->op == Op::input ? kData : 0).first->second;
    for (const Tensor& operand : node->operands) own |= sources.at(&node_of(operand));
    if (own == (kWeight | kData)) activations.push_back(node);
  }
  return activations;
}

// A place for a cut, just before an activation.
struct Cut {
  std::size_t index = 0;
  double kept = 0;           // The bytes that cross it.
  double stored_before = 0;  // The bytes of all that is stored up to it.
};

std::vector<Cut> possible_cuts(const std::vector<NodePtr>& activations) {
  // A reshape is its operand's memory, so it prolongs that one's life.
  std::map<const Node*, std::size_t> owners;
  std::vector<std::size_t> last_read(activations.size());
  for (std::size_t index = 0; index < activations.size(); ++index) {
    const Node& node = *activations[index];
    for (const Tensor& operand : node.operands) {
      if (const auto owner = owners.find(&node_of(operand)); owner != owners.end())
        last_read[owner->second] = index;
    }
    const bool is_alias = node.op == Op::reshape || node.op == Op::broadcast;
    owners[&node] = is_alias ? owners.at(&node_of(node.operands[0])) : index;
  }
  std::vector<double> ending(activations.size());
  std::vector<Cut> cuts{{}};
  double live = 0;
  double stored = 0;
  for (std::size_t index = 0; index < activations.size(); ++index) {
    const Node& node = *activations[index];
    if (is_stored(node.op)) {
      // Before a norm is best: the product that ends the stretch is then not needed again.
      if (index > 0) cuts.push_back({index, live * (node.op == Op::layer_norm ? 0.99 : 1), stored});
      stored += bytes_of(node);
    }
    if (last_read[index] > index) {
      live += bytes_of(node);
      ending[last_read[index]] += bytes_of(node);
    }
    live -= ending[index];
  }
  cuts.push_back({activations.size(), 0, stored});
  return cuts;
}

// Where each stretch starts. They make what is kept, plus the longest stretch, the least of those tried.
std::vector<std::size_t> choose_starts(const std::vector<Cut>& cuts) {
  constexpr double kNone = std::numeric_limits<double>::infinity();
  std::vector<std::size_t> best{0};
  double least = cuts.back().stored_before;
  double longest = least;
  for (int round = 0; round < 40; ++round) {
    longest *= 0.85;
    std::vector<double> kept(cuts.size(), kNone);
    std::vector<std::size_t> from(cuts.size());
    kept[0] = 0;
    for (std::size_t end = 1; end < cuts.size(); ++end) {
      for (std::size_t start = end; start-- > 0;) {
        // One operation is a stretch, however large.
        if (start + 1 < end && cuts[end].stored_before - cuts[start].stored_before > longest) break;
        if (kept[start] + cuts[end].kept >= kept[end]) continue;
        kept[end] = kept[start] + cuts[end].kept;
        from[end] = start;
      }
    }
    if (kept.back() + longest >= least) continue;
    least = kept.back() + longest;
    best.clear();
    for (std::size_t cut = cuts.size() - 1; cut > 0; cut = from[cut])
      best.insert(best.begin(), cuts[from[cut]].index);
  }
  return best;
}

class Recomputer {
 public:
  Recomputer(const Tensor& objective, std::span<const Tensor> weights)
      : last_forward_(node_of(objective).serial), activations_(activations_behind(objective, weights)) {
    starts_ = choose_starts(possible_cuts(activations_));
    std::size_t stretch = 0;
    for (std::size_t index = 0; index < activations_.size(); ++index) {
      if (stretch + 1 < starts_.size() && index == starts_[stretch + 1]) ++stretch;
      const Node& node = *activations_[index];
      stretches_[&node] = stretch;
      if (is_collective(node.op)) kept_.insert(&node);
      for (const Tensor& operand : node.operands) {
        const auto other = stretches_.find(&node_of(operand));
        if (other != stretches_.end() && other->second != stretch) keep(operand);
      }
    }
  }

  std::vector<Tensor> apply(std::span<const Tensor> gradients) {
    for (const NodePtr& node : nodes_behind(gradients)) {
      if (node->serial <= last_forward_ || node->op == Op::input) continue;
      std::vector<Tensor> operands = node->operands;
      // That gradient stands in for its forward operation, which it knows by their operands.
      const bool reads_originals = node->op == Op::linear_cross_entropy_gradient;
      for (Tensor& operand : operands) {
        if (!reads_originals || node_of(operand).serial > last_forward_) operand = for_backward(operand);
      }
      const std::vector<Tensor>& results = copies_[node.get()] = reapply(*node, std::move(operands));
      if (is_stored(node->op)) latest_ = results.back();
    }
    std::vector<Tensor> result;
    for (const Tensor& gradient : gradients) result.push_back(for_backward(gradient));
    return result;
  }

 private:
  void keep(const Tensor& x) {
    const Node& node = node_of(x);
    kept_.insert(&node);
    if (node.op == Op::reshape || node.op == Op::broadcast) keep(node.operands[0]);
  }

  Tensor for_backward(const Tensor& x) {
    const Node& node = node_of(x);
    const auto stretch = stretches_.find(&node);
    if (stretch != stretches_.end() && !copies_.contains(&node)) {
      // The last stretch's gradient is due at once.
      if (!latest_.defined() || stretch->second + 1 == starts_.size()) return x;
      if (kept_.contains(&node)) return after(latest_, x);
      copy_stretch(stretch->second);
    }
    const auto copy = copies_.find(&node);
    return copy == copies_.end() ? x : copy->second[Access::result(x)];
  }

  // What the gradient does not read of it is never computed.
  void copy_stretch(std::size_t stretch) {
    for (std::size_t index = starts_[stretch]; index < starts_[stretch + 1]; ++index) {
      const Node& node = *activations_[index];
      if (kept_.contains(&node)) continue;
      std::vector<Tensor> operands = node.operands;
      const auto is_activation = [&](const Tensor& x) { return stretches_.contains(&node_of(x)); };
      // The first layer starts from the batch itself.
      if (std::ranges::none_of(operands, is_activation)) operands[0] = after(latest_, operands[0]);
      for (Tensor& operand : operands) operand = for_backward(operand);
      copies_[&node] = reapply(node, std::move(operands));
    }
  }

  std::uint64_t last_forward_;
  std::vector<NodePtr> activations_;
  std::vector<std::size_t> starts_;
  std::map<const Node*, std::size_t> stretches_;
  std::set<const Node*> kept_;
  std::map<const Node*, std::vector<Tensor>> copies_;
  Tensor latest_;  // Of the backward pass.
};

}  // namespace

std::vector<Tensor> recompute_activations(std::span<const Tensor> gradients, const Tensor& objective,
                                          std::span<const Tensor> weights) {
  return Recomputer(objective, weights).apply(gradients);
}

}  // namespace levin::graph
