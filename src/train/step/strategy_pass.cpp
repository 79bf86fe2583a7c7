#include "graph/rewrite.hpp"
#include "train/step/buckets.hpp"
#include "train/step/passes.hpp"
#include "train/step/shards.hpp"

namespace levin::train {
namespace {

using graph::Op;

// Each replica makes the whole update, from the summed gradients.
void replicate(Draft& draft, const TracedUpdate& update) {
  const std::vector<Tensor> sums = exchange_in_buckets(Op::all_reduce, update.gradients, draft.traits);
  std::vector<std::pair<Tensor, Tensor>> replacements;
  replacements.reserve(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i) replacements.emplace_back(update.gradients[i], sums[i]);

  graph::Program& program = draft.result.program;
  program = program.rewritten([&](std::span<const Tensor> roots) {
    return graph::substitute_after(update.last_earlier_node, roots, replacements);
  });
}

// Leaves `sharder` with this replica's part of each summed gradient, and with the norm of them all.
void scatter_gradients(const TracedUpdate& update, const graph::BackendTraits& traits, Sharder& sharder) {
  std::vector<Tensor> parts;
  parts.reserve(update.gradients.size());
  for (const Tensor& gradient : update.gradients) parts.push_back(to_parts(gradient, traits.replicas));
  parts = exchange_in_buckets(Op::reduce_scatter, parts, traits);

  Tensor squares = 0.0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    sharder.set_part(update.gradients[i], parts[i]);
    squares = squares + sum_of_squares(parts[i]);
  }
  sharder.set_whole(update.squared_norm, graph::all_reduce(squares));
}

// Each replica keeps a part of the optimizer's state, updates that part of the weights, and gathers the rest.
void shard(Draft& draft, const TracedUpdate& update) {
  const int replicas = draft.traits.replicas;
  Sharder sharder(replicas, draft.read(slot::kReplica, {DType::i32, {1}}), update.last_earlier_node);
  scatter_gradients(update, draft.traits, sharder);
  for (Tensor& output : draft.result.program.outputs) output = sharder.whole(output);
  for (const std::string_view name : {slot::kUpdateCount, slot::kFirstSkipped})
    draft.written(name) = sharder.whole(draft.written(name));

  std::vector<Tensor> weights;
  for (const TracedUpdate::Slots& slots : update.slots) {
    const Tensor weight = draft.input(slots.weight);
    const graph::Type part{DType::f32, {1, part_length(weight.shape(), replicas)}};
    sharder.set_whole(weight, weight);
    sharder.set_part(weight, sharder.part(weight));
    for (const std::string& name : slots.state) {
      const Tensor whole = draft.input(name);
      sharder.set_part(whole, draft.retype(name, part, slot::PartOf{weight.shape()}));
    }
    for (const std::string& name : slots.state) draft.written(name) = sharder.part(draft.written(name));
    weights.push_back(sharder.part(draft.written(slots.weight)));
  }

  weights = exchange_in_buckets(Op::all_gather, weights, draft.traits);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const std::string& name = update.slots[i].weight;
    draft.written(name) = from_parts(weights[i], draft.input(name).shape());
  }
}

}  // namespace

void apply_strategy(Draft& draft, Strategy strategy) {
  if (!draft.update || draft.traits.replicas == 1) return;
  switch (strategy) {
    case Strategy::replicated: return replicate(draft, *draft.update);
    case Strategy::sharded: return shard(draft, *draft.update);
  }
}

}  // namespace levin::train
