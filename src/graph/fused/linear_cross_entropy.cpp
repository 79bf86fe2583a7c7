#include "graph/keys.hpp"
#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

namespace levin {

LossAndPrediction linear_cross_entropy(const TensorArg& x, const Tensor& weight, const Tensor& bias,
                                       const Tensor& labels) {
  const graph::At at(x);
  graph::check_linear("linear_cross_entropy", x, weight, bias);
  graph::check_labels("linear_cross_entropy", x, labels);
  if (weight.size() == 0) graph::refuse_operands("linear_cross_entropy", {weight}, "the weight is empty");
  const Shape rows{labels.size()};
  const auto results = graph::add_node(
      {graph::Op::linear_cross_entropy,
       {graph::as_rows(x), cast(weight, DType::f32),
        bias.defined() ? cast(bias, DType::f32) : full({weight.dim(0)}, 0), reshape(labels, rows)},
       {{DType::f32, rows}, {DType::i32, rows}}});
  return {graph::note_labels(labels, weight.dim(0), reshape(results[0], labels.shape())),
          reshape(results[1], labels.shape())};
}

namespace graph {
namespace {

// With a fifth operand, the cotangent, it gives the gradients as well.
std::vector<Tensor> forward_and_backward(const std::vector<Tensor>& operands,
                                         const Attributes& /*attributes*/) {
  const Tensor& x = operands[0];                                        // [n, w]
  const Tensor& weight = operands[1];                                   // [v, w]
  const Tensor& labels = operands[3];                                   // [n]
  const Tensor logits = product(x, weight, false, true) + operands[2];  // [n, v]
  std::vector<Tensor> results{cross_entropy(logits, labels), argmax(logits)};
  if (operands.size() == 4) return results;

  const Tensor dloss = where((labels >= 0) & (labels < weight.dim(0)), operands[4], 0.0);
  const Tensor is_label = equal(arange(weight.dim(0)), expand_dims(labels, -1));
  const Tensor dlogits = (softmax(logits) - is_label) * expand_dims(dloss, -1);
  const Tensor narrow = cast(dlogits, x.dtype());
  results.insert(results.end(),
                 {product(narrow, weight, false, false), product(narrow, x, true, false), sum(dlogits, 0)});
  return results;
}

std::vector<Tensor> gradients(const Node& node, const Tensor& /*y*/, const Tensor& dy) {
  std::vector<Tensor> operands = node.operands;
  operands.push_back(dy);
  return add_gradient_node(Op::linear_cross_entropy_gradient, node, std::move(operands), node.results);
}

Tensor keys(const Node& node) {
  const Tensor of_labels = keys_of(node.operands[3]);
  return of_labels.defined() ? of_labels : reduced_keys(node.operands[0], 1);
}

template <int kProducts>
std::int64_t flops(const Node& node) {
  return node.operands[0].size() * node.operands[1].dim(0) * 2 * kProducts;
}

}  // namespace

OpRules linear_cross_entropy_rules() {
  return {.joint_gradients = gradients,
          .keys = keys,
          .decompose = forward_and_backward,
          .product_operands = {0, 1},
          .flops = flops<1>};
}

OpRules linear_cross_entropy_gradient_rules() { return added_later(forward_and_backward, {0, 1}, flops<3>); }

}  // namespace graph
}  // namespace levin
