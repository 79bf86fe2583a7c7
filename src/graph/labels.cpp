// Follows ignored labels to the means and metrics that must leave them out.

#include <algorithm>
#include <map>

#include "graph/internal_ops.hpp"
#include "graph/keys.hpp"
#include "graph/tracing.hpp"

namespace levin::graph {
namespace {

struct Ignored {
  Tensor mask;  // No tensor if no element can be ignored.

  // A loss at an ignored label is an empty term, so its sum with another term counts. Anything else that is
  // computed from such a label has no meaning, and neither has what is computed from that.
  bool is_empty_term = false;
};

bool is_move(Op op) {
  return op == Op::reshape || op == Op::broadcast || op == Op::transpose || op == Op::slice ||
         op == Op::concatenate || op == Op::take;
}

bool is_reduction(Op op) { return op == Op::reduce_sum || op == Op::reduce_max; }

bool passes_masks_on(Op op) {
  return is_elementwise(op) || is_move(op) || is_reduction(op) || op == Op::stop_gradient;
}

bool is_constant(const Tensor& x) { return node_of(x).op == Op::splat; }

bool is_integer_field(const Tensor& x) { return x.dtype() == DType::i32 && !field_name(x).empty(); }

Tensor either(const Tensor& a, const Tensor& b) {
  if (a.defined() && b.defined()) return a | b;
  return a.defined() ? a : b;
}

class IgnoredElements {
 public:
  explicit IgnoredElements(TraceNotes& notes) : notes_(notes) {
    for (const TraceNotes::Choice& choice : notes.choices) {
      if (choice.loss.defined()) known_[id_of(choice.loss)] = {equal(choice.indices, kIgnoredLabel), true};
    }
  }

  Tensor mask_of(const Tensor& x) {
    for (const auto& [id, value] : unknown_behind(x)) known_.emplace(id, derive(value));
    return of(x).mask;
  }

 private:
  // In the order in which they were made.
  std::map<ValueId, Tensor> unknown_behind(const Tensor& root) const {
    std::map<ValueId, Tensor> values;
    for (std::vector pending{root}; !pending.empty();) {
      const Tensor x = std::move(pending.back());
      pending.pop_back();
      if (known_.contains(id_of(x)) || !values.emplace(id_of(x), x).second) continue;
      const Node& node = node_of(x);
      if (passes_masks_on(node.op)) pending.insert(pending.end(), node.operands.begin(), node.operands.end());
    }
    return values;
  }

  const Ignored& of(const Tensor& x) const { return known_.at(id_of(x)); }
  bool has_mask(const Tensor& x) const { return of(x).mask.defined(); }
  Tensor or_none(const Tensor& x) const {
    return has_mask(x) ? of(x).mask : full(x.shape(), 0, DType::boolean);
  }

  bool are_empty_terms(std::span<const Tensor> values) const {
    return std::ranges::all_of(values, [&](const Tensor& x) { return !has_mask(x) || of(x).is_empty_term; });
  }

  Ignored derive(const Tensor& x) {
    const Node& node = node_of(x);
    const std::vector<Tensor>& in = node.operands;
    if (node.op == Op::input) return field(x);
    if (!passes_masks_on(node.op)) return {};
    if (node.op == Op::equal || node.op == Op::less || node.op == Op::less_equal) return compared(node);
    if (std::ranges::none_of(in, [&](const Tensor& operand) { return has_mask(operand); })) return {};
    if (is_move(node.op)) return moved(node, node.op == Op::take ? 1 : in.size());
    if (is_reduction(node.op)) return reduced(in[0], node.attributes.axis);
    switch (node.op) {
      case Op::add:
      case Op::subtract:
      case Op::minimum:
      case Op::maximum: return is_constant(in[0]) || is_constant(in[1]) ? spread(in) : summed(in[0], in[1]);
      case Op::select: return selected(in[0], in[1], in[2]);
      default: return spread(in);
    }
  }

  Ignored field(const Tensor& input) {
    if (!is_integer_field(input)) return {};
    if (notes_.label_fields.contains(field_name(input))) return {equal(input, kIgnoredLabel)};
    notes_.other_fields.insert(field_name(input));
    return {};
  }

  // A model that compares labels with a number deals with the ignored ones itself. An integer field that is
  // compared with a prediction holds labels, even if no loss takes it.
  Ignored compared(const Node& node) const {
    const std::vector<Tensor>& in = node.operands;
    for (const int side : {0, 1}) {
      if (is_constant(in[1 - side]) && !field_name(in[side]).empty()) return {};
      if (node.op == Op::equal && is_integer_field(in[side]) && !has_mask(in[side]))
        return {either(equal(in[side], kIgnoredLabel), of(in[1 - side]).mask)};
    }
    return spread(in);
  }

  // The same move of the masks of the first `count` operands.
  Ignored moved(const Node& node, std::size_t count) const {
    std::vector<Tensor> operands = node.operands;
    const std::span values = std::span(operands).first(count);
    if (std::ranges::none_of(values, [&](const Tensor& x) { return has_mask(x); })) return {};
    const bool is_empty_term = are_empty_terms(values);
    for (Tensor& x : values) x = or_none(x);
    return {make(node.op, std::move(operands), {DType::boolean, node.results[0].shape}, node.attributes),
            is_empty_term};
  }

  // A row is ignored if all of it is.
  Ignored reduced(const Tensor& x, int axis) const {
    if (spans_batch(x, axis) || x.dim(axis) == 0) return {};
    return {equal(max(logical_not(of(x).mask), axis), 0), of(x).is_empty_term};
  }

  // Ignored where any operand is.
  Ignored spread(std::span<const Tensor> operands) const {
    Ignored all;
    for (const Tensor& x : operands)
      all = {either(all.mask, of(x).mask), all.is_empty_term || of(x).is_empty_term};
    return all;
  }

  Ignored summed(const Tensor& a, const Tensor& b) const {
    if (are_empty_terms({{a, b}}))
      return {has_mask(a) && has_mask(b) ? of(a).mask & of(b).mask : Tensor(), true};
    const auto without_meaning = [&](const Tensor& x) { return of(x).is_empty_term ? Tensor() : of(x).mask; };
    return {either(without_meaning(a), without_meaning(b))};
  }

  Ignored selected(const Tensor& condition, const Tensor& a, const Tensor& b) const {
    if (is_constant(a) && is_constant(b)) return of(condition);
    Ignored chosen = spread({{a, b}});
    if (chosen.mask.defined() && !is_constant(a) && !is_constant(b))
      chosen.mask = where(condition, or_none(a), or_none(b));
    if (has_mask(condition) && !of(condition).is_empty_term) return {either(chosen.mask, of(condition).mask)};
    return chosen;
  }

  TraceNotes& notes_;
  std::map<ValueId, Ignored> known_;
};

}  // namespace

Tensor note_labels(const Tensor& labels, std::int64_t classes, const Tensor& loss) {
  TraceNotes* notes = Tracing::notes();
  if (notes == nullptr) return loss;
  notes->choices.push_back({labels, classes, "", loss});
  if (is_integer_field(labels)) notes->label_fields.insert(field_name(labels));
  return loss;
}

Tensor is_ignored(const Tensor& x) {
  TraceNotes* notes = Tracing::notes();
  if (notes == nullptr) return {};
  const Unwatched unwatched;
  return IgnoredElements(*notes).mask_of(x);
}

}  // namespace levin::graph
