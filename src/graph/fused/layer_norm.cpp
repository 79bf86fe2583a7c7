#include "graph/op_rules.hpp"
#include "graph/tracing.hpp"

namespace levin {

Tensor layer_norm(const TensorArg& x, const Tensor& weight, const Tensor& bias, double epsilon) {
  const graph::At at(x);
  if (x.rank() == 0 || weight.shape() != Shape{x.dim(-1)} || bias.shape() != weight.shape()) {
    graph::refuse_operands("layer_norm", {x, weight, bias},
                           "it needs an input [..., w], a weight [w] and a bias [w]");
  }
  const Tensor rows = graph::as_rows(x);
  const Tensor y =
      graph::make(graph::Op::layer_norm, {rows, cast(weight, DType::f32), cast(bias, DType::f32)},
                  graph::type_of(rows), {.value = epsilon});
  return graph::note_layer("LayerNorm", weight, reshape(y, x.shape()));
}

namespace graph {
namespace {

Tensor row_mean(const Tensor& x) { return expand_dims(mean(x, -1), -1); }

struct Normalized {
  Tensor inverse_deviation;  // [n, 1]
  Tensor values;             // [n, w]

  Normalized(const Tensor& x, double epsilon) {
    const Tensor centred = x - row_mean(x);
    inverse_deviation = 1.0 / sqrt(row_mean(square(centred)) + epsilon);
    values = centred * inverse_deviation;
  }
};

std::vector<Tensor> forward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  return {Normalized(operands[0], attributes.value).values * operands[1] + operands[2]};
}

std::vector<Tensor> backward(const std::vector<Tensor>& operands, const Attributes& attributes) {
  const Normalized x(operands[0], attributes.value);
  const Tensor& dy = operands[2];
  const Tensor dnormalized = dy * operands[1];
  return {(dnormalized - row_mean(dnormalized) - x.values * row_mean(dnormalized * x.values)) *
              x.inverse_deviation,
          sum(dy * x.values, 0), sum(dy, 0)};
}

std::vector<Tensor> gradients(const Node& node, const Tensor& /*y*/, const Tensor& dy) {
  return add_gradient_node(Op::layer_norm_gradient, node, {node.operands[0], node.operands[1], dy});
}

}  // namespace

OpRules layer_norm_rules() {
  return {.joint_gradients = gradients, .keys = first_operand_keys, .decompose = forward};
}

OpRules layer_norm_gradient_rules() { return added_later(backward); }

}  // namespace graph
}  // namespace levin
