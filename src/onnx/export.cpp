#include <algorithm>
#include <map>
#include <set>

#include "core/fail.hpp"
#include "levin/onnx.hpp"
#include "onnx/batch_inputs.hpp"
#include "onnx/operations.hpp"

namespace levin {
namespace onnx {
namespace {

using graph::Op;

std::vector<Name> output_names(const FreeGraph& traced, std::vector<Name> names) {
  const std::size_t count = traced.outputs.size();
  if (names.empty()) {
    for (std::size_t index = 0; index < count; ++index)
      names.push_back(count == 1 ? "output" : fmt::format("output_{}", index));
  }
  if (names.size() != count)
    refuse("OnnxOptions::output_names has {} names, and the model gives {} tensors", names.size(), count);

  std::vector<Name> all = names;
  for (const nn::Field& field : traced.batch.layout.fields) all.push_back(field.name);
  if (traced.batch.layout.rows > 0) all.emplace_back(kMaskInput);
  for (const Name& name : all) {
    if (name.empty() || name.starts_with('/'))
      refuse("an input or output cannot be named \"{}\": give it a name that does not start with a slash",
             name);
    if (std::ranges::count(all, name) > 1)
      refuse("two of the file's inputs and outputs would be named \"{}\": rename the field or the output",
             name);
  }
  return names;
}

// Work on the weights alone, such as a slice of one, is done once, here.
class Constants {
 public:
  // Takes the nodes in their order, and says whether this is one.
  bool add(const FreeNode& free) {
    const graph::Node& node = *free.node;
    const auto is_known = [&](const Tensor& x) { return nodes_.contains(&graph::node_of(x)); };
    const bool is_constant = free.number.is_fixed() &&
                             std::ranges::all_of(free.shapes.front(), &Size::is_fixed) &&
                             std::ranges::all_of(node.operands, is_known) && node.op != Op::quantize;
    if (is_constant) nodes_.insert(&node);
    return is_constant;
  }

 private:
  std::set<const graph::Node*> nodes_;
};

void write_output(Values& graph, const Name& name, const Tensor& tensor, const Value& value) {
  Sizes shape = value.shape;
  if (!shape.empty() && shape.front() == tokens()) {
    shape.front() = length();
    shape.insert(shape.begin(), examples());
  }
  if (shape.empty() || shape.front() != examples())
    refuse("the output \"{}\" must have the examples, tokens or targets of the batch on its leading axes",
           name);
  const Name result = graph.in_form(graph.expanded(value), shape);
  graph.output({name, port_type_of(tensor.dtype()), shape},
               tensor.dtype() == DType::i32 ? graph.cast(result, ElementType::i64) : result);
}

void write_graph(Values& graph, const FreeGraph& traced, const std::vector<Name>& names,
                 const OnnxOptions& options) {
  std::map<const graph::Node*, Value> values;
  const auto value_of = [&](const Tensor& x) -> const Value& { return values.at(&graph::node_of(x)); };
  const std::vector<Value> inputs = write_batch_inputs(graph, traced, options);
  for (std::size_t index = 0; index < inputs.size(); ++index)
    values[&graph::node_of(traced.batch.inputs[index])] = inputs[index];
  const Name segments =
      traced.batch.layout.rows > 0 ? value_of(traced.batch.extra(nn::Extra::segments)).name : "";

  Constants constants;
  for (const FreeNode& free : traced.nodes) {
    const graph::Node& node = *free.node;
    if (values.contains(&node)) continue;
    // A splat and a broadcast stay as small as they are.
    if (constants.add(free) && node.op != Op::splat && node.op != Op::broadcast) {
      const Sizes& shape = free.shapes.front();
      values[&node] = {{}, graph::Access::tensor(free.node, 0), shape, shape, shape};
      continue;
    }
    Operation operation{graph, free, {}, segments, options.int8};
    for (const Tensor& operand : node.operands) operation.operands.push_back(value_of(operand));
    values[&node] = write_operation(operation);
  }
  for (std::size_t index = 0; index < names.size(); ++index)
    write_output(graph, names[index], traced.outputs[index], value_of(traced.outputs[index]));
}

}  // namespace
}  // namespace onnx

OnnxModel export_onnx(const Model& model, const Example& example, const std::filesystem::path& file,
                      const OnnxOptions& options) {
  const onnx::FreeGraph traced = onnx::trace_with_free_sizes(model, example, options.int8);
  const std::vector<std::string> names = onnx::output_names(traced, options.output_names);
  onnx::Values graph;
  onnx::write_graph(graph, traced, names, options);
  return {graph.used_inputs(), names, graph.write(file, options.external_data)};
}

}  // namespace levin
