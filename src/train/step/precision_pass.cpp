#include <map>

#include "core/random.hpp"
#include "graph/rewrite.hpp"
#include "train/step/passes.hpp"
#include "train/step/shards.hpp"

namespace levin::train {
namespace {

using graph::Node;

// A replica's part draws what its elements would draw in the whole.
Tensor rounding_seed(Draft& draft, const std::string& name) {
  const auto stream = static_cast<std::uint32_t>(random::hash_name(name));
  Tensor seed = graph::draw(draft.read(slot::kSeed, {DType::u32}), stream);
  const Tensor stored = draft.input(name);
  if (std::any_cast<slot::PartOf>(&graph::node_of(stored).source) == nullptr) return seed;
  return seed + part_start(draft.input(slot::kReplica), stored.size()) * random::kGolden;
}

// Each value is widened where it is used and rounded where it is made, so no wide copy lives long.
void store_in_bf16(Draft& draft) {
  std::map<const Node*, Tensor> narrow_inputs;
  std::map<const Node*, Tensor> rounding_seeds;
  const std::vector<Tensor> wide_inputs = draft.result.program.inputs;  // They keep the maps' keys alive.
  for (const std::string& name : draft.storage_slots) {
    const Node& wide = graph::node_of(draft.input(name));
    narrow_inputs[&wide] = draft.retype(name, {DType::bf16, wide.results[0].shape}, wide.source);
    if (draft.update && draft.is_written(name))
      rounding_seeds[&graph::node_of(draft.written(name))] = rounding_seed(draft, name);
  }

  const auto rule = [&](const graph::NodePtr& node, std::vector<Tensor> operands) -> std::vector<Tensor> {
    if (node->op == graph::Op::input) {
      const auto narrow = narrow_inputs.find(node.get());
      return narrow == narrow_inputs.end() ? std::vector<Tensor>() : std::vector{narrow->second};
    }
    std::vector<Tensor> results;
    if (node->op == graph::Op::reshape) {
      results = {reshape(operands[0], node->results[0].shape)};
    } else {
      for (std::size_t i = 0; i < operands.size(); ++i)
        operands[i] = cast(operands[i], node->operands[i].dtype());
      results = graph::reapply(*node, std::move(operands));
    }
    if (const auto seed = rounding_seeds.find(node.get()); seed != rounding_seeds.end())
      results[0] = graph::round_stochastically(results[0], seed->second);
    return results;
  };
  graph::Program& program = draft.result.program;
  program = program.rewritten([&](std::span<const Tensor> roots) { return graph::rewrite(roots, rule); });
}

}  // namespace

void apply_precision(Draft& draft, const TypePolicy& types) {
  if (types.storage == DType::bf16) store_in_bf16(draft);
  graph::Program& program = draft.result.program;
  if (draft.has_fixed_weights) {
    std::ranges::copy_if(program.inputs, std::back_inserter(program.fixed_inputs), [](const Tensor& input) {
      return graph::node_of(input).attributes.name.starts_with(slot::kWeights);
    });
  }
  if (types.int8) {
    program = program.rewritten(
        [&](std::span<const Tensor> roots) { return graph::use_int8_products(roots, program.fixed_inputs); });
  }
  use_products_in(types.products, program);
}

void use_products_in(DType dtype, graph::Program& program) {
  if (dtype == DType::bf16) program = program.rewritten(graph::use_bf16_products);
  if (dtype == DType::f16) program = program.rewritten(graph::use_f16_products);
}

}  // namespace levin::train
