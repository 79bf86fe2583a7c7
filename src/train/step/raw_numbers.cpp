#include "train/step/raw_numbers.hpp"

#include <unordered_map>

#include "graph/op_rules.hpp"
#include "train/step/host_run.hpp"

namespace levin::train {
namespace {

using graph::Node;
using graph::Op;

std::vector<Tensor> results_of(const Model& model, Purpose purpose, const nn::BatchInputs& batch) {
  nn::StepRecord record{.training = purpose == Purpose::train, .seed = 0U};
  if (purpose == Purpose::predict) return record.trace_forward(model, batch);
  Loss all = record.trace_loss(model, batch);
  for (const auto& [name, value] : record.logs) all = all + value;
  std::vector<Tensor> results;
  results.reserve(all.terms.size());
  for (const Loss::Term& term : all.terms) results.push_back(term.sum);
  for (const nn::TrackedMetric& metric : record.metrics)
    results.insert(results.end(), metric.tensors.begin(), metric.tensors.end());
  return results;
}

// Whether the numbers of the operand at `index` are still there in the result.
bool passes_numbers_on(const Node& node, int index) {
  if (node.results[0].dtype == DType::boolean || !rules_of(node.op).product_operands.empty()) return false;
  const bool is_index = (node.op == Op::take || node.op == Op::scatter_add) && index == 1;
  return !is_index && node.op != Op::top_indices;
}

}  // namespace

std::string multiplied_field(const Model& model, Purpose purpose, std::span<const Example> examples) {
  std::vector<Tensor> results = results_of(model, purpose, exact_inputs(examples));
  std::erase_if(results, [](const Tensor& x) { return !x.defined(); });
  std::unordered_map<const Node*, std::string> field_in;
  for (const graph::NodePtr& node : graph::nodes_behind(results)) {
    if (node->op == Op::input && node->results[0].dtype != DType::boolean &&
        node->results[0].dtype != DType::bf16) {
      if (std::string name = graph::field_name(graph::results_of(node)[0]); !name.empty())
        field_in.emplace(node.get(), std::move(name));
    }
    for (int index = 0; index < std::ssize(node->operands); ++index) {
      const auto field = field_in.find(&graph::node_of(node->operands[index]));
      if (field == field_in.end()) continue;
      const bool is_multiplied = std::ranges::count(rules_of(node->op).product_operands, index) > 0;
      if (is_multiplied && node->place.line.file != nullptr) return field->second;
      if (passes_numbers_on(*node, index)) field_in.emplace(node.get(), field->second);
    }
  }
  return {};
}

}  // namespace levin::train
