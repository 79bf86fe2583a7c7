#include "train/step/weight_gathering.hpp"

#include <deque>
#include <map>

#include "graph/internal_ops.hpp"
#include "graph/rewrite.hpp"
#include "train/step/shards.hpp"

namespace levin::train {
namespace {

using graph::Node;
using graph::node_of;
using graph::Op;

// A whole serves until so many others have been gathered since its last use: about those of one layer.
constexpr std::int64_t kKeptWholes = 8;

// A gather starts so many products before its use, and overlaps them.
constexpr std::size_t kProductsAhead = 2;

class Gatherer {
 public:
  Gatherer(std::span<const std::pair<Tensor, Tensor>> weights, int replicas) : replicas_(replicas) {
    for (const auto& [whole, part] : weights)
      viewed_[&node_of(whole)] = &weights_.emplace_back(Divided{part});
  }

  std::vector<Tensor> visit(const graph::NodePtr& node, std::vector<Tensor> operands) {
    if (node->op == Op::input) return {};
    if (const auto source = is_view(node->op) ? viewed_.find(&node_of(node->operands[0])) : viewed_.end();
        source != viewed_.end()) {
      viewed_[node.get()] = source->second;
      return {};
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const auto weight = viewed_.find(&node_of(node->operands[i]));
      if (weight == viewed_.end()) continue;
      if (gathers_ - weight->second->last_use > kKeptWholes) weight->second->views.clear();
      operands[i] = view_of(*weight->second, node_of(node->operands[i]));
      weight->second->last_use = gathers_;
    }
    std::vector<Tensor> results = graph::reapply(*node, std::move(operands));
    if (node->op == Op::matmul || is_convolution(node->op)) products_.push_back(results[0]);
    if (products_.size() > kProductsAhead + 1) products_.pop_front();
    return results;
  }

 private:
  struct Divided {
    Tensor part;
    std::int64_t last_use = 0;
    std::map<const Node*, Tensor> views;  // Of the whole that was gathered last.
  };

  Tensor view_of(Divided& weight, const Node& view) {
    Tensor& made = weight.views[&view];
    if (made.defined()) return made;
    if (view.op != Op::input)
      return made = graph::reapply(view, {view_of(weight, node_of(view.operands[0]))})[0];
    ++gathers_;
    const Tensor part = products_.empty() ? weight.part : graph::after(products_.front(), weight.part);
    return made = from_parts(graph::all_gather(part, replicas_), view.results[0].shape);
  }

  int replicas_;
  std::deque<Divided> weights_;
  std::map<const Node*, Divided*> viewed_;  // The nodes that are a whole weight, or a view of one.
  std::deque<Tensor> products_;             // The last few.
  std::int64_t gathers_ = 0;
};

}  // namespace

std::vector<Tensor> gather_where_needed(std::span<const Tensor> roots,
                                        std::span<const std::pair<Tensor, Tensor>> weights, int replicas) {
  Gatherer gatherer(weights, replicas);
  return graph::rewrite(roots, [&](const graph::NodePtr& node, const std::vector<Tensor>& operands) {
    return gatherer.visit(node, operands);
  });
}

}  // namespace levin::train
