#include "graph/gradient.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

namespace levin::graph {
namespace {

class ReversePass {
 public:
  ReversePass(const Tensor& objective, std::span<const Tensor> sources)
      : nodes_(nodes_behind({&objective, 1})) {
    for (const Tensor& source : sources) {
      if (is_float(source.dtype())) varying_.insert(id_of(source));
    }
    for (const NodePtr& node : nodes_) {
      const Tensor result = Access::tensor(node, 0);
      const auto varies = [this](const Tensor& operand) { return this->varies(operand); };
      if (node->op != Op::stop_gradient && is_float(result.dtype()) &&
          std::any_of(node->operands.begin(), node->operands.end(), varies)) {
        varying_.insert(id_of(result));
      }
    }
    if (varies(objective)) cotangents_[id_of(objective)] = 1.0;
    std::for_each(nodes_.rbegin(), nodes_.rend(), [this](const NodePtr& node) { propagate(node); });
  }

  Tensor cotangent(const Tensor& x) const {
    const auto found = cotangents_.find(id_of(x));
    return found == cotangents_.end() ? Tensor() : found->second;
  }

 private:
  bool varies(const Tensor& x) const { return varying_.contains(id_of(x)); }

  void propagate(const NodePtr& node) {
    const Tensor y = Access::tensor(node, 0);
    const Tensor dy = cotangent(y);
    if (!dy.defined() || node->op == Op::stop_gradient) return;
    const At at(*node);
    const OpRules& rules = rules_of(node->op);
    std::vector<Tensor> joint;
    if (rules.joint_gradients != nullptr) joint = rules.joint_gradients(*node, y, dy);
    for (int index = 0; index < std::ssize(node->operands); ++index) {
      const Tensor& x = node->operands[index];
      if (!varies(x)) continue;
      Tensor& total = cotangents_[id_of(x)];
      if (node->op == Op::take && total.defined()) {
        // Adding into what is there spares a pass over the table when it is tied to an output layer.
        total = scatter_add(total, node->operands[1], dy);
      } else {
        const Tensor dx = joint.empty() ? rules.gradient({*node, index, x, y, dy}) : joint[index];
        total = total.defined() ? total + dx : dx;
      }
    }
  }

  std::vector<NodePtr> nodes_;
  std::set<ValueId> varying_;
  std::map<ValueId, Tensor> cotangents_;
};

}  // namespace

std::vector<Tensor> gradients(const Tensor& objective, std::span<const Tensor> sources) {
  if (type_of(objective) != Type{DType::f32, {}})
    refuse_operands("gradients", {objective}, "it needs an f32 scalar");
  const Unwatched unwatched;
  const ReversePass pass(objective, sources);
  std::vector<Tensor> result;
  result.reserve(sources.size());
  for (const Tensor& source : sources) result.push_back(pass.cotangent(source));
  return result;
}

}  // namespace levin::graph
