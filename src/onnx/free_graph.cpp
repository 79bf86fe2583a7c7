#include "onnx/free_graph.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/fail.hpp"
#include "graph/free_sizes.hpp"
#include "graph/rewrite.hpp"

namespace levin::onnx {
namespace {

using graph::Node;
using graph::Op;

constexpr std::array kKeptWhole{Op::gelu,        Op::layer_norm, Op::attention,
                                Op::convolution, Op::max_pool,   Op::convolution_input_gradient,
                                Op::lstm};

struct Trace {
  Trace(const Model& model, const std::vector<nn::Field>& fields, BatchSize size)
      : batch(layout_of(fields, size)) {
    const graph::FreeSizes free_sizes;
    nn::StepRecord record{.seed = graph::input("seed", {DType::u32, {}})};
    outputs = record.trace_forward(model, batch);
    if (outputs.empty() || !std::ranges::all_of(outputs, &Tensor::defined))
      refuse("the model gives no tensor to export");
    list_nodes();
    if (places.contains(&graph::node_of(record.seed)))
      refuse(
          "the model draws random numbers when it predicts, so it cannot be exported; give it the noise as a "
          "field");
  }

  void rewrite(bool int8) {
    outputs = graph::skip_unread_rows(graph::decompose_except(outputs, kKeptWhole));
    std::vector<Tensor> parameters = graph::inputs_behind(outputs);
    std::erase_if(parameters, [](const Tensor& input) { return !nn::parameter_of(input); });
    if (int8) outputs = graph::use_int8_products(outputs, parameters);
    list_nodes();
  }

  void list_nodes() {
    nodes = graph::nodes_behind(outputs);
    places.clear();
    for (const graph::NodePtr& node : nodes) places.emplace(node.get(), places.size());
  }

  static nn::BatchLayout layout_of(const std::vector<nn::Field>& fields, BatchSize size) {
    const bool has_tokens = std::ranges::count(fields, nn::Per::token, &nn::Field::per) > 0;
    return {.fields = fields,
            .examples = size.examples,
            .rows = has_tokens ? size.examples : 0,
            .length = has_tokens ? size.length : 0,
            .targets = has_tokens ? size.examples * size.length : 0,
            .all_examples = size.examples};
  }

  std::vector<std::pair<std::size_t, int>> places_of(const std::vector<Tensor>& tensors) const {
    std::vector<std::pair<std::size_t, int>> found;
    found.reserve(tensors.size());
    for (const Tensor& tensor : tensors)
      found.emplace_back(places.at(&graph::node_of(tensor)), graph::Access::result(tensor));
    return found;
  }

  nn::BatchInputs batch;
  std::vector<Tensor> outputs;
  std::vector<graph::NodePtr> nodes;
  std::unordered_map<const Node*, std::size_t> places;
};

[[noreturn]] void refuse_change(const Node& node) {
  const std::string place = graph::describe(node.place);
  refuse(
      "the model cannot be exported with a free batch and length, since its operations or constants change "
      "with them{}. Use Batch::positions, mean and their like in place of Tensor::dim",
      place.empty() ? "" : " (" + place + ')');
}

// All but the numbers that may follow the size.
graph::Attributes fixed_attributes(const Node& node) {
  graph::Attributes attributes = node.attributes;
  attributes.start = 0;
  if (node.op == Op::splat) attributes.value = 0;
  if (node.op == Op::convolution) attributes.patches.image = {};
  return attributes;
}

void expect_same_operations(const Trace& first, const Trace& other) {
  const auto same_kind = [](const graph::Type& a, const graph::Type& b) {
    return a.dtype == b.dtype && a.shape.size() == b.shape.size();
  };
  for (std::size_t place = 0; place < std::min(first.nodes.size(), other.nodes.size()); ++place) {
    const Node& a = *first.nodes[place];
    const Node& b = *other.nodes[place];
    if (a.op != b.op || !std::ranges::equal(a.results, b.results, same_kind) ||
        fixed_attributes(a) != fixed_attributes(b) ||
        first.places_of(a.operands) != other.places_of(b.operands))
      refuse_change(a);
  }
  if (first.places_of(first.outputs) != other.places_of(other.outputs)) refuse_change(*first.nodes.back());
}

FreeNode free_node(const std::vector<Trace>& traces, std::size_t place) {
  FreeNode free{traces.front().nodes[place]};
  const Node& first = *free.node;
  const auto fit = [&](const auto& number_of) {
    std::vector<std::int64_t> values;
    values.reserve(traces.size());
    for (const Trace& trace : traces) values.push_back(number_of(*trace.nodes[place]));
    const std::optional<Size> size = Size::through(values);
    if (!size) refuse_change(first);
    return *size;
  };
  for (std::size_t result = 0; result < first.results.size(); ++result) {
    Sizes& shape = free.shapes.emplace_back();
    for (std::size_t axis = 0; axis < first.results[result].shape.size(); ++axis)
      shape.push_back(fit([&](const Node& node) { return node.results[result].shape[axis]; }));
  }
  if (first.op == Op::slice) free.number = fit([](const Node& node) { return node.attributes.start; });
  const auto has_other_value = [&](const Trace& trace) {
    const double value = trace.nodes[place]->attributes.value;
    return value != first.attributes.value && !std::isnan(value);
  };
  if (first.op == Op::splat && std::ranges::any_of(traces, has_other_value)) {
    free.number = fit([&](const Node& node) {
      const double value = node.attributes.value;
      if (value != std::trunc(value) || std::abs(value) > INT32_MAX) refuse_change(first);
      return static_cast<std::int64_t>(value);
    });
  }
  return free;
}

std::vector<FreeNode> free_nodes(const std::vector<Trace>& traces) {
  for (const Trace& trace : traces) expect_same_operations(traces.front(), trace);
  std::vector<FreeNode> nodes;
  nodes.reserve(traces.front().nodes.size());
  for (std::size_t place = 0; place < traces.front().nodes.size(); ++place)
    nodes.push_back(free_node(traces, place));
  return nodes;
}

}  // namespace

FreeGraph trace_with_free_sizes(const Model& model, const Example& example, bool int8) {
  const std::vector<nn::Field> fields = nn::inspect({&example, 1}).fields;
  std::vector<Trace> traces;
  traces.reserve(kTracedSizes.size());
  for (const BatchSize size : kTracedSizes) traces.emplace_back(model, fields, size);
  free_nodes(traces);  // A refusal can name the user's line only before the nodes are rewritten.
  for (Trace& trace : traces) trace.rewrite(int8);
  return {traces.front().batch, traces.front().outputs, free_nodes(traces)};
}

}  // namespace levin::onnx
