#include "graph/rewrite.hpp"
#include "train/step/buckets.hpp"
#include "train/step/passes.hpp"
#include "train/step/shards.hpp"
#include "train/step/weight_gathering.hpp"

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
    return graph::substitute(roots, replacements, update.last_earlier_node);
  });
}

// This replica's part of the sum of each gradient.
std::vector<Tensor> scattered(std::vector<Tensor> gradients, const graph::BackendTraits& traits) {
  for (Tensor& gradient : gradients) gradient = to_parts(gradient, traits.replicas);
  return exchange_in_buckets(Op::reduce_scatter, gradients, traits);
}

// Makes a slot hold only this replica's part, and gives that.
Tensor divide(Draft& draft, const std::string& name) {
  const Shape whole = draft.input(name).shape();
  return draft.retype(name, {DType::f32, {1, part_length(whole, draft.traits.replicas)}},
                      slot::PartOf{whole});
}

// Leaves `sharder` with this replica's part of each summed gradient, and with the norm of them all.
void scatter_gradients(Draft& draft, const TracedUpdate& update, Strategy strategy, Sharder& sharder) {
  std::vector<Tensor> parts = update.gradients;
  const auto name_of = [](const Tensor& x) { return graph::node_of(x).attributes.name; };
  if (strategy == Strategy::fully_sharded && name_of(parts[0]).starts_with(slot::kGradientSums)) {
    for (Tensor& sum : parts) sum = divide(draft, name_of(sum));
  } else {
    parts = scattered(parts, draft.traits);
  }

  Tensor squares = 0.0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    sharder.set_part(update.gradients[i], parts[i]);
    squares = squares + sum_of_squares(parts[i]);
  }
  sharder.set_whole(update.squared_norm, graph::all_reduce(squares));
}

// Each replica keeps a part of the optimizer's state, and updates that part of the weights. Of those that are
// not `divided`, it then gathers the rest.
void shard(Draft& draft, const TracedUpdate& update, Strategy strategy,
           const std::map<std::string, Tensor>& divided) {
  Sharder sharder(draft.traits.replicas, draft.read(slot::kReplica, {DType::i32, {1}}),
                  update.last_earlier_node);
  scatter_gradients(draft, update, strategy, sharder);
  for (Tensor& output : draft.result.program.outputs) output = sharder.whole(output);
  for (const std::string& name : update.whole_slots) draft.written(name) = sharder.whole(draft.written(name));

  std::vector<std::string> whole_names;
  std::vector<Tensor> weights;
  for (const TracedUpdate::Slots& slots : update.slots) {
    const Tensor weight = draft.input(slots.weight);
    const auto whole = divided.find(slots.weight);
    if (whole == divided.end()) {
      sharder.set_whole(weight, weight);
      sharder.set_part(weight, sharder.part(weight));
    } else {
      sharder.set_part(whole->second, weight);
    }
    for (const std::string& name : slots.state) {
      const Tensor state = draft.input(name);
      sharder.set_part(state, divide(draft, name));
    }
    for (const std::string& name : slots.state) draft.written(name) = sharder.part(draft.written(name));
    draft.written(slots.weight) = sharder.part(draft.written(slots.weight));
    if (whole != divided.end()) continue;
    whole_names.push_back(slots.weight);
    weights.push_back(draft.written(slots.weight));
  }

  weights = exchange_in_buckets(Op::all_gather, weights, draft.traits);
  for (std::size_t i = 0; i < weights.size(); ++i)
    draft.written(whole_names[i]) = from_parts(weights[i], draft.input(whole_names[i]).shape());
}

}  // namespace

void apply_strategy(Draft& draft, Strategy strategy) {
  if (draft.traits.replicas == 1) return;
  std::map<std::string, Tensor> wholes;
  std::vector<std::pair<Tensor, Tensor>> divided;
  for (const std::string& name : draft.divided_slots) {
    const Tensor& whole = wholes[name] = draft.input(name);
    divided.emplace_back(whole, divide(draft, name));
  }
  if (draft.update && strategy == Strategy::replicated) replicate(draft, *draft.update);
  if (draft.update && strategy != Strategy::replicated) shard(draft, *draft.update, strategy, wholes);
  if (divided.empty()) return;
  graph::Program& program = draft.result.program;
  program = program.rewritten([&](std::span<const Tensor> roots) {
    return gather_where_needed(roots, divided, draft.traits.replicas);
  });
}

void accumulate_gradients(Draft& draft, Strategy strategy, std::span<const std::string> names,
                          std::vector<Tensor> gradients) {
  if (strategy == Strategy::fully_sharded && draft.traits.replicas > 1)
    gradients = scattered(gradients, draft.traits);
  for (std::size_t i = 0; i < names.size(); ++i) draft.accumulate(names[i], gradients[i]);
}

}  // namespace levin::train
