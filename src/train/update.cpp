#include "train/update.hpp"

#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "nn/parameter.hpp"
#include "train/buckets.hpp"
#include "train/shards.hpp"

namespace levin::train {
namespace {

using graph::Op;

bool is_sharded(const Draft& draft, const RunnerSettings& settings) {
  return settings.strategy == Strategy::sharded && draft.traits.replicas > 1;
}

const ParameterGroup* group_of(const UpdateOptions& options, const std::string& path) {
  for (const ParameterGroup& group : options.groups) {
    if (nn::matches(group.pattern, path)) return &group;
  }
  return nullptr;
}

// Applies the optimizer to one parameter, or under the sharded strategy to this replica's part of it.
class WeightUpdate {
 public:
  WeightUpdate(Draft& draft, const RunnerSettings& settings, const ParameterInfo& parameter)
      : draft_(draft), settings_(settings), parameter_(parameter) {
    if (!settings.optimizer) fail("a run without an optimizer cannot train");
    slots_.push_back(std::string(slot::kWeights) + parameter.name);
    for (const std::string& state : settings.optimizer->state())
      slots_.push_back(fmt::format("{}{}/{}", slot::kOptimizer, state, parameter.name));
  }

  // Writes the optimizer's state, and returns the new weight or its part.
  Tensor apply(Update update, const Tensor& is_sound) {
    const std::vector<Tensor> before = read_slots();
    std::vector<Tensor> after = next_values(std::move(update), before);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      after[i] = as_stored(where(is_sound, after[i], before[i]), slots_[i]);
      if (i > 0) draft_.write(slots_[i], after[i]);
    }
    return after.front();
  }

 private:
  std::vector<Tensor> read_slots() {
    const int replicas = draft_.traits.replicas;
    const graph::Type whole{settings_.types.storage, parameter_.shape};
    const graph::Type part{whole.dtype, {1, part_length(whole.shape, replicas)}};
    std::vector<Tensor> values{draft_.read(slots_.front(), whole)};
    if (is_sharded(draft_, settings_)) {
      sharder_.emplace(whole.shape, replicas, draft_.read(slot::kReplica, {DType::i32, {1}}));
      values.front() = sharder_->part(values.front());
    }
    for (const std::string& name : std::span(slots_).subspan(1))
      values.push_back(sharder_ ? draft_.read(name, part, slot::PartOf{whole.shape})
                                : draft_.read(name, whole));
    for (Tensor& value : values) value = cast(value, DType::f32);
    return values;
  }

  std::vector<Tensor> next_values(Update update, std::vector<Tensor> values) {
    if (sharder_) {
      update.gradient = sharder_->stand_in(update.gradient);
      for (Tensor& value : values) value = sharder_->stand_in(value);
    }
    update.name = parameter_.name;
    update.weight = values.front();
    update.state.assign(values.begin() + 1, values.end());
    if (const ParameterGroup* group = group_of(settings_.update, parameter_.name)) {
      update.learning_rate = update.learning_rate * group->rate_factor;
      update.group_decay = group->weight_decay;
    }
    settings_.optimizer->update(update);

    values = std::move(update.state);
    values.insert(values.begin(), update.weight);
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (values.size() != slots_.size() || !values[i].defined() || values[i].shape() != parameter_.shape) {
        refuse("{} must leave {} a tensor of shape {}", settings_.optimizer->describe(), slots_[i],
               to_string(parameter_.shape));
      }
      if (sharder_) values[i] = sharder_->part(values[i]);
    }
    return values;
  }

  // A part draws what its elements would draw in the whole.
  Tensor as_stored(const Tensor& value, const std::string& name) {
    if (settings_.types.storage != DType::bf16) return value;
    const auto stream = static_cast<std::uint32_t>(random::hash_name(name));
    const Tensor seed = graph::draw(draft_.read(slot::kSeed, {DType::u32}), stream);
    return graph::round_stochastically(value, sharder_ ? seed + sharder_->start() * random::kGolden : seed);
  }

  Draft& draft_;
  const RunnerSettings& settings_;
  const ParameterInfo& parameter_;
  std::vector<std::string> slots_;  // The weight's, then those of the state.
  std::optional<Sharder> sharder_;
};

// Leaves each gradient, or its part, summed over the replicas. Returns the norm of them all.
Tensor sum_gradients(const Draft& draft, bool sharded, std::vector<Tensor>& gradients) {
  if (sharded) {
    for (Tensor& gradient : gradients) gradient = to_parts(gradient, draft.traits.replicas);
  }
  if (draft.traits.replicas > 1)
    gradients = exchange_in_buckets(sharded ? Op::reduce_scatter : Op::all_reduce, gradients, draft.traits);
  Tensor squares = 0.0;
  for (const Tensor& gradient : gradients) squares = squares + sum_of_squares(gradient);
  return sqrt(sharded ? graph::all_reduce(squares) : squares);
}

}  // namespace

void check_settings(const UpdateOptions& options) {
  if (options.accumulate < 1) refuse("--accumulate is {}, but must be 1 or more", options.accumulate);
  for (const double limit : {options.clip_norm, options.clip_value}) {
    if (!(limit >= 0))
      refuse("the gradient is to be clipped at {}: use a positive limit, or 0 for none", limit);
  }
  for (const ParameterGroup& group : options.groups) {
    if (!std::isfinite(group.rate_factor) || group.rate_factor < 0) {
      refuse("the group \"{}\" has the rate factor {}, which must be 0 or more", group.pattern,
             group.rate_factor);
    }
  }
}

void add_update(Draft& draft, const RunnerSettings& settings, std::span<const ParameterInfo> trained,
                std::vector<Tensor> gradients, const Tensor& own_totals) {
  const bool sharded = is_sharded(draft, settings);
  const Tensor norm = sum_gradients(draft, sharded, gradients);
  const Tensor totals = draft.across_replicas(own_totals);
  const Tensor is_sound =
      is_finite(norm) & is_finite(sum(slice(totals, 0, 0, 2 * loss_terms(*draft.result.names))));

  const Tensor done = draft.read(slot::kUpdateCount, {DType::i32});
  draft.write(slot::kUpdateCount, where(is_sound, done + 1, done));
  const Tensor earlier = draft.read(slot::kFirstSkipped, {DType::i32});
  const Tensor skipped = where(is_sound | (earlier > 0), earlier, draft.read(slot::kStep, {DType::i32}) + 1);
  draft.write(slot::kFirstSkipped, skipped);
  draft.result.program.outputs = {totals, norm, skipped};

  const UpdateOptions& options = settings.update;
  const Tensor shrink = minimum(options.clip_norm / (norm + 1e-6), 1.0);
  const Update shared{.learning_rate = draft.read(slot::kRate, {DType::f32}),
                      .count = cast(done + 1, DType::f32)};
  std::vector<Tensor> weights;
  for (std::size_t i = 0; i < gradients.size(); ++i) {
    Update update = shared;
    update.gradient = options.clip_norm > 0 ? gradients[i] * shrink : gradients[i];
    if (options.clip_value > 0)
      update.gradient = clamp(update.gradient, -options.clip_value, options.clip_value);
    weights.push_back(WeightUpdate(draft, settings, trained[i]).apply(std::move(update), is_sound));
  }
  if (sharded) weights = exchange_in_buckets(Op::all_gather, weights, draft.traits);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    const Tensor whole = sharded ? from_parts(weights[i], trained[i].shape) : weights[i];
    draft.write(std::string(slot::kWeights) + trained[i].name, cast(whole, settings.types.storage));
  }
}

}  // namespace levin::train
