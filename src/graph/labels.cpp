// Follows ignored labels from a loss to the mean that must leave them out.

#include <algorithm>
#include <map>

#include "graph/tracing.hpp"
#include "levin/ops.hpp"

namespace levin::graph {
namespace {

// An element is ignored if it comes from the loss at an ignored label, and from no other term.
class IgnoredElements {
 public:
  explicit IgnoredElements(const TraceNotes& notes) {
    for (const TraceNotes::Choice& choice : notes.choices) {
      if (choice.loss.defined()) known_[id_of(choice.loss)] = equal(choice.indices, kIgnoredLabel);
    }
    if (!known_.empty()) first_loss_ = known_.begin()->first.serial;
  }

  Tensor of(const Tensor& x) {
    if (node_of(x).serial < first_loss_) return {};
    if (!known_.contains(id_of(x))) known_.emplace(id_of(x), derive(node_of(x)));
    return known_.at(id_of(x));
  }

 private:
  Tensor derive(const Node& node) {
    const std::vector<Tensor>& in = node.operands;
    switch (node.op) {
      case Op::divide:
      case Op::abs:
      case Op::sqrt:
      case Op::tanh:
      case Op::stop_gradient: return of(in[0]);
      case Op::reshape:
      case Op::broadcast:
      case Op::transpose:
      case Op::slice:
      case Op::concatenate: return moved(node, in.size());
      case Op::take: return moved(node, 1);
      case Op::multiply: return either(of(in[0]), of(in[1]));
      case Op::add:
      case Op::subtract: return both(of(in[0]), of(in[1]));
      case Op::minimum:
      case Op::maximum:
        return is_constant(in[1]) ? of(in[0]) : is_constant(in[0]) ? of(in[1]) : both(of(in[0]), of(in[1]));
      case Op::select:
        if (is_constant(in[1]) || is_constant(in[2])) return either(of(in[1]), of(in[2]));
        return of(in[1]).defined() || of(in[2]).defined() ? where(in[0], or_none(in[1]), or_none(in[2]))
                                                          : Tensor();
      default: return {};
    }
  }

  // The same move of the masks of the first `count` operands.
  Tensor moved(const Node& node, std::size_t count) {
    std::vector<Tensor> operands = node.operands;
    const std::span values = std::span(operands).first(count);
    if (std::ranges::none_of(values, [&](const Tensor& x) { return of(x).defined(); })) return {};
    for (Tensor& x : values) x = or_none(x);
    return make(node.op, std::move(operands), {DType::boolean, node.results[0].shape}, node.attributes);
  }

  Tensor or_none(const Tensor& x) { return of(x).defined() ? of(x) : full(x.shape(), 0, DType::boolean); }

  static bool is_constant(const Tensor& x) { return node_of(x).op == Op::splat; }

  static Tensor both(const Tensor& a, const Tensor& b) {
    return a.defined() && b.defined() ? a & b : Tensor();
  }

  static Tensor either(const Tensor& a, const Tensor& b) {
    if (a.defined() && b.defined()) return a | b;
    return a.defined() ? a : b;
  }

  std::uint64_t first_loss_ = UINT64_MAX;
  std::map<ValueId, Tensor> known_;
};

// The labels in `equal(prediction, labels)`, if `x` is that.
Tensor compared_labels(const Tensor& x) {
  const Node& node = node_of(node_of(x).op == Op::convert ? node_of(x).operands[0] : x);
  if (node.op != Op::equal) return {};
  for (const int side : {0, 1}) {
    const Tensor& labels = node.operands[side];
    if (labels.dtype() == DType::i32 && source_name(labels).starts_with("batch/") &&
        node_of(node.operands[1 - side]).op != Op::splat)
      return labels;
  }
  return {};
}

}  // namespace

Tensor note_labels(const Tensor& labels, std::int64_t classes, const Tensor& loss) {
  if (TraceNotes* notes = Tracing::notes()) notes->choices.push_back({labels, classes, "", loss});
  return loss;
}

Tensor is_ignored(const Tensor& x) {
  const TraceNotes* notes = Tracing::notes();
  if (notes == nullptr) return {};
  const Unwatched unwatched;
  if (const Tensor labels = compared_labels(x); labels.defined()) return equal(labels, kIgnoredLabel);
  return IgnoredElements(*notes).of(x);
}

}  // namespace levin::graph
