#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "graph/backend.hpp"
#include "graph/internal_ops.hpp"
#include "graph/node.hpp"
#include "graph/program.hpp"
#include "nn/trace.hpp"
#include "train/step/range_checks.hpp"
#include "train/step/tally.hpp"
#include "train/step/weights.hpp"

namespace levin::train {

/// A program's first inputs are those of its batch. Each of the others reads the slot that it is named
/// after: a buffer that lasts from one run to the next, and starts at zero unless it holds a weight.
namespace slot {

inline constexpr std::string_view kWeights = "weights/";        // and a parameter's path
inline constexpr std::string_view kOptimizer = "optimizer/";    // and a state's name, a slash and the path
inline constexpr std::string_view kGradientSums = "gradient/";  // and the path
inline constexpr std::string_view kAverage = "optimizer/average of weights/";  // and the path
inline constexpr std::string_view kUpdateCount = "optimizer/count";
inline constexpr std::string_view kFirstSkipped = "first skipped";  // the step plus one, or 0
inline constexpr std::string_view kLossWeights = "loss weights";
inline constexpr std::string_view kTotals = "totals";

/// Whether a checkpoint holds it.
inline bool is_state(std::string_view name) {
  return name.starts_with(kWeights) || name.starts_with(kOptimizer);
}

// These two go on with a number and a shape.
inline constexpr std::string_view kGathered = "gathered/";
inline constexpr std::string_view kGatheredGradient = "gathered gradient/";

inline constexpr std::string_view kReplica = "replica";  // i32 [1], each replica's own number

/// The source of an input of which each replica has its own part: the row [1, n] of `shards.hpp`.
struct PartOf {
  Shape whole;
};

// The host fills these before a run.
inline constexpr std::string_view kSeed = "seed";
inline constexpr std::string_view kStep = "step";
inline constexpr std::string_view kRate = "learning rate";
inline constexpr std::string_view kIsFirstPart = "is first part";

/// Outside training. Threads may run at once, so each run is given a buffer of its own for this input.
inline constexpr std::string_view kBatchSeed = "batch seed";

}  // namespace slot

inline constexpr std::string_view kLoss = "loss";

/// The terms of the mean that a program lowers come before all others.
inline std::int64_t loss_terms(const MeanNames& names) {
  return std::count(names.begin(), names.end(), names.front());
}

struct BuiltProgram {
  graph::Program program;
  std::size_t batch_inputs = 0;
  std::shared_ptr<const MeanNames> names;
  /// Only the number of each one's tensors is kept.
  std::vector<nn::TrackedMetric> metrics;

  RangeChecks range_checks;
  /// Whether the model has operations or constants that could make its result depend on the batch's layout.
  bool may_depend_on_layout = false;
};

/// Where the optimizer's update is in a program, for the passes of passes.hpp.
struct TracedUpdate {
  struct Slots {
    std::string weight;
    std::vector<std::string> state;
  };

  /// The update's nodes all have a higher serial.
  std::uint64_t last_earlier_node = 0;

  /// For each trained parameter. The gradients are those of this replica's examples.
  std::vector<Tensor> gradients;
  std::vector<Slots> slots;

  Tensor squared_norm;
  Tensor is_sound;  ///< Whether the step changes anything.

  /// The other slots that the update writes, of which each replica has the whole.
  std::vector<std::string> whole_slots;
};

/// A program in the making.
class Draft {
 public:
  Draft(const nn::BatchLayout& layout, bool takes_batch, graph::BackendTraits traits)
      : batch(layout), traits(std::move(traits)) {
    if (takes_batch) result.program.inputs = batch.inputs;
    result.batch_inputs = result.program.inputs.size();
  }

  Tensor read(std::string_view name, graph::Type type, std::any source = {}) {
    std::vector<Tensor>& inputs = result.program.inputs;
    const auto [entry, is_new] = indices_.emplace(name, static_cast<int>(inputs.size()));
    if (is_new) inputs.push_back(graph::input(entry->first, std::move(type), std::move(source)));
    return inputs[entry->second];
  }

  /// Makes an input that was made beforehand one of the program's.
  void adopt(const Tensor& input) {
    indices_.emplace(graph::node_of(input).attributes.name, static_cast<int>(result.program.inputs.size()));
    result.program.inputs.push_back(input);
  }

  /// The name of a slot of which each turn has its own.
  std::string of_turn(std::string_view name) const {
    return std::string(name) + (turn == 0 ? "" : " of turn " + std::to_string(turn + 1));
  }

  /// The slot must have been read.
  void write(std::string_view name, const Tensor& value) {
    result.program.updates.push_back({index_of(name), value});
  }

  /// In an update.
  void write_whole(std::string_view name, const Tensor& value) {
    write(name, value);
    update->whole_slots.emplace_back(name);
  }

  /// A weight as `f32`, or with `averaged` its average if it has one.
  Tensor read_weight(const Weight& weight, bool averaged = false) {
    const graph::Type type{DType::f32, weight.parameter->shape()};
    std::string name = std::string(slot::kWeights) + weight.parameter->name();
    if (weight.storage != DType::f32) storage_slots.insert(name);
    if (weight.is_divided) divided_slots.insert(name);
    if (weight.is_averaged) averaged_paths.insert(weight.parameter->name());
    Tensor own = read(name, type);  // An average starts as a copy of this slot, which must so come first.
    if (!averaged || !weight.is_averaged) return own;
    name = std::string(slot::kAverage) + weight.parameter->name();
    if (weight.is_divided) divided_slots.insert(name);
    return read(name, type);
  }

  /// For passes, on a slot that has been read.
  Tensor input(std::string_view name) const { return result.program.inputs[index_of(name)]; }
  bool is_written(std::string_view name) const {
    return std::ranges::count(result.program.updates, index_of(name), &graph::Program::Update::input) > 0;
  }
  Tensor& written(std::string_view name) {
    return std::ranges::find(result.program.updates, index_of(name), &graph::Program::Update::input)->value;
  }

  /// Gives the slot a new input, which the pass must put in the old one's place.
  Tensor retype(const std::string& name, graph::Type type, std::any source) {
    return result.program.inputs[index_of(name)] = graph::input(name, std::move(type), std::move(source));
  }

  /// The first part overwrites what an earlier step left, so no pass is spent on zeroing it.
  void accumulate(std::string_view name, const Tensor& value) {
    const Tensor is_first = read(slot::kIsFirstPart, {DType::boolean});
    write(name, where(is_first, 0.0, read(name, graph::type_of(value))) + value);
  }

  Tensor across_replicas(const Tensor& x) const { return traits.replicas > 1 ? graph::all_reduce(x) : x; }

  nn::BatchInputs batch;
  graph::BackendTraits traits;
  BuiltProgram result;
  std::optional<TracedUpdate> update;

  /// A step has a turn for each loss that its optimizers lower. This counts them from 0.
  std::size_t turn = 0;

  /// Whether no program of the run changes a weight.
  bool has_fixed_weights = false;

  /// The slots whose type is the precision's to choose.
  std::set<std::string> storage_slots;

  /// Those that the strategy is to divide among the replicas, and the weights that have an average.
  std::set<std::string> divided_slots;
  std::set<std::string> averaged_paths;

 private:
  int index_of(std::string_view name) const { return indices_.at(std::string(name)); }

  std::map<std::string, int> indices_;
};

}  // namespace levin::train
