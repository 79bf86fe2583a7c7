#include "graph/keys.hpp"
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

// The two halves of a state.
Tensor hidden_of(const Tensor& state) { return slice(state, -1, 0, state.dim(-1) / 2); }
Tensor cell_of(const Tensor& state) { return slice(state, -1, state.dim(-1) / 2, state.dim(-1)); }

// The inputs: whether a token is real, whether it follows one of its sequence, its share of the gates, and
// the initial state.
Tensors step(const Tensors& inputs, const Tensor& weight, Tensors& carried) {
  const Tensor before = where(inputs[1], carried[0], inputs[3]);
  const Gates sums(inputs[2] + product(hidden_of(before), weight, false, true));
  const Tensor all =
      concatenate({sigmoid(sums.input), sigmoid(sums.forget), tanh(sums.cell), sigmoid(sums.output)}, 1);
  const Gates gates(all);
  const Tensor kept = gates.forget * cell_of(before);
  const Tensor cell = kept + gates.input * gates.cell;
  carried = {concatenate({gates.output * tanh(cell), cell}, 1)};
  return {where(inputs[0], carried[0], 0.0), where(inputs[0], all, 0.0)};
}

// The inputs: the same two, the gates, the cell, the cell before it, and the state's cotangent.
Tensors step_back(const Tensors& inputs, const Tensor& weight, Tensors& carried) {
  const Gates gates(inputs[2]);
  const auto slope = [](const Tensor& gate) { return gate * (1.0 - gate); };
  const Tensor squashed = tanh(inputs[3]);
  const Tensor dstate = carried[0] + inputs[5];
  const Tensor dhidden = hidden_of(dstate);
  const Tensor dcell = cell_of(dstate) + dhidden * gates.output * (1.0 - square(squashed));
  const Tensor dsums = concatenate(
      {dcell * gates.cell * slope(gates.input), dcell * inputs[4] * slope(gates.forget),
       dcell * gates.input * (1.0 - square(gates.cell)), dhidden * squashed * slope(gates.output)},
      1);
  const Tensor real = where(inputs[0], dsums, 0.0);
  const Tensor dbefore = concatenate({product(real, weight, false, false), dcell * gates.forget}, 1);
  carried = {where(inputs[1], dbefore, 0.0)};
  return {real, where(inputs[0] & logical_not(inputs[1]), dbefore, 0.0)};
}

// What each token's predecessor in its sequence has.
Tensor previous(const Tensor& x, const Tensor& segments, const Attributes& attributes) {
  return shift_within(expand_dims(segments, 2), x, 1, attributes.reversed ? -1 : 1);
}

// [rows, length, 1]: whether a token follows one of its sequence.
Tensor follows(const Tensor& segments, const Attributes& attributes) {
  return previous(expand_dims(segments > 0, 2), segments, attributes);
}

// The state, or a half of it, from which each token goes on.
Tensor before(const Tensor& states, const Tensor& initial, const Tensor& segments,
              const Attributes& attributes) {
  return where(follows(segments, attributes), previous(states, segments, attributes), initial);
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
  const Tensor& initial = node.operands[3];
  const Tensors own = add_node({Op::lstm_gradient,
                                {results[1], node.operands[1], segments, initial, y, dy},
                                {type_of(node.operands[0]), type_of(initial)},
                                node.attributes});
  const Tensor hidden = before(hidden_of(y), hidden_of(initial), segments, node.attributes);
  return {own[0], product(as_rows(own[0]), as_rows(hidden), true, false), {}, own[1]};
}

// A decoder's inputs may be the same for all examples, which then differ by their initial states alone.
Tensor keys(const Node& node) { return keys_of_finest(std::array{node.operands[0], node.operands[3]}); }

}  // namespace

Recurrence recurrence_of(Op op, const Tensors& operands, const Attributes& attributes) {
  const Tensor& segments = operands[2];
  const Tensor& initial = operands[3];
  Recurrence loop{{expand_dims(segments > 0, 2), follows(segments, attributes), operands[0]},
                  operands[1],
                  {full({initial.dim(0), initial.dim(2)}, 0)},
                  attributes.reversed,
                  step};
  if (op == Op::lstm) {
    loop.sequences.push_back(initial);
    return loop;
  }
  const Tensor cells = cell_of(operands[4]);
  loop.sequences.insert(loop.sequences.end(),
                        {cells, before(cells, cell_of(initial), segments, attributes), operands[5]});
  loop.reversed = !loop.reversed;
  loop.body = step_back;
  return loop;
}

Tensor lstm(const Tensor& gates, const Tensor& weight, const Tensor& segments, const Tensor& initial,
            bool reversed) {
  return add_node({Op::lstm,
                   {gates, weight, segments, initial},
                   {type_of(initial), type_of(gates)},
                   {.reversed = reversed}})
      .front();
}

OpRules lstm_rules() { return {.joint_gradients = gradients, .keys = keys, .decompose = unrolled<Op::lstm>}; }

OpRules lstm_gradient_rules() { return added_later(unrolled<Op::lstm_gradient>); }

}  // namespace levin::graph
