#include "graph/op_rules.hpp"
#include "graph/recurrence.hpp"

namespace levin::graph {
namespace {

using Tensors = std::vector<Tensor>;

struct Gates {
  explicit Gates(const Tensor& all)
      : input(quarter(all, 0)), forget(quarter(all, 1)), cell(quarter(all, 2)), output(quarter(all, 3)) {}

  static Tensor quarter(const Tensor& all, std::int64_t index) {
    return slice(all, 1, index * all.dim(1) / 4, (index + 1) * all.dim(1) / 4);
  }

  Tensor input, forget, cell, output;
};

// The inputs: whether a token is real, whether it follows one of its sequence, and its share of the gates.
Tensors step(const Tensors& inputs, const Tensor& weight, Tensors& carried) {
  const Tensor& follows = inputs[1];
  const Gates sums(inputs[2] + product(where(follows, carried[0], 0.0), weight, false, true));
  const Tensor all =
      concatenate({sigmoid(sums.input), sigmoid(sums.forget), tanh(sums.cell), sigmoid(sums.output)}, 1);
  const Gates gates(all);
  const Tensor kept = gates.forget * where(follows, carried[1], 0.0);
  const Tensor cell = kept + gates.input * gates.cell;
  carried = {gates.output * tanh(cell), cell};
  return {where(inputs[0], carried[0], 0.0), where(inputs[0], cell, 0.0), where(inputs[0], all, 0.0)};
}

// The inputs: the same two, the gates, the cell, the cell before it, and the state's cotangent.
Tensors step_back(const Tensors& inputs, const Tensor& weight, Tensors& carried) {
  const Gates gates(inputs[2]);
  const auto slope = [](const Tensor& gate) { return gate * (1.0 - gate); };
  const Tensor squashed = tanh(inputs[3]);
  const Tensor dstate = carried[0] + inputs[5];
  const Tensor dcell = carried[1] + dstate * gates.output * (1.0 - square(squashed));
  const Tensor dsums =
      concatenate({dcell * gates.cell * slope(gates.input), dcell * inputs[4] * slope(gates.forget),
                   dcell * gates.input * (1.0 - square(gates.cell)), dstate * squashed * slope(gates.output)},
                  1);
  const Tensor real = where(inputs[0], dsums, 0.0);
  carried = {where(inputs[1], product(real, weight, false, false), 0.0),
             where(inputs[1], dcell * gates.forget, 0.0)};
  return {real};
}

// What each token's predecessor in its sequence has.
Tensor previous(const Tensor& x, const Tensor& segments, const Attributes& attributes) {
  return shift_within(expand_dims(segments, 2), x, 1, attributes.reversed ? -1 : 1);
}

template <Op kOp>
Tensors unrolled(const Tensors& operands, const Attributes& attributes) {
  Recurrence loop = recurrence_of(kOp, operands, attributes);
  const std::int64_t length = operands[0].dim(1);
  std::vector<Tensors> results;
  for (std::int64_t done = 0; done < length; ++done) {
    const std::int64_t position = loop.reversed ? length - 1 - done : done;
    Tensors inputs;
    for (const Tensor& x : loop.sequences) inputs.push_back(flatten(slice(x, 1, position, position + 1)));
    const Tensors outputs = loop.body(inputs, loop.weight, loop.carried);
    results.resize(outputs.size(), Tensors(length));
    for (std::size_t i = 0; i < outputs.size(); ++i) results[i][position] = expand_dims(outputs[i], 1);
  }
  Tensors joined;
  for (const Tensors& parts : results) joined.push_back(concatenate(parts, 1));
  return joined;
}

Tensors gradients(const Node& node, const Tensor& y, const Tensor& dy) {
  const Tensors results = results_of(Access::node(y));
  const Tensor& segments = node.operands[2];
  const Tensor dgates = make(Op::lstm_gradient, {results[2], node.operands[1], segments, results[1], dy},
                             type_of(node.operands[0]), node.attributes);
  return {dgates,
          product(as_rows(dgates), as_rows(previous(results[0], segments, node.attributes)), true, false)};
}

}  // namespace

Recurrence recurrence_of(Op op, const Tensors& operands, const Attributes& attributes) {
  const Tensor& segments = operands[2];
  const Tensor is_real = expand_dims(segments > 0, 2);
  const Tensor zeros = full({segments.dim(0), operands[1].dim(1)}, 0);
  Recurrence loop{{is_real, previous(is_real, segments, attributes), operands[0]},
                  operands[1],
                  {zeros, zeros},
                  attributes.reversed,
                  step};
  if (op == Op::lstm) return loop;
  loop.sequences.insert(loop.sequences.end(),
                        {operands[3], previous(operands[3], segments, attributes), operands[4]});
  loop.reversed = !loop.reversed;
  loop.body = step_back;
  return loop;
}

Tensor lstm(const Tensor& gates, const Tensor& weight, const Tensor& segments, bool reversed) {
  const Type states{DType::f32, resized(gates.shape(), 2, weight.dim(1))};
  return add_node(
             {Op::lstm, {gates, weight, segments}, {states, states, type_of(gates)}, {.reversed = reversed}})
      .front();
}

OpRules lstm_rules() {
  return {.joint_gradients = gradients, .keys = first_operand_keys, .decompose = unrolled<Op::lstm>};
}

OpRules lstm_gradient_rules() { return added_later(unrolled<Op::lstm_gradient>); }

}  // namespace levin::graph
