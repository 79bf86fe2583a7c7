#include "train/step/update.hpp"

#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "nn/parameter.hpp"
#include "train/step/loss_scale.hpp"

namespace levin::train {
namespace {

constexpr int kLargestRank = 1024;

const ParameterGroup* group_of(const UpdateOptions& options, const std::string& path) {
  for (const ParameterGroup& group : options.groups) {
    if (nn::matches(group.pattern, path)) return &group;
  }
  return nullptr;
}

// Applies the optimizer to one parameter, whose gradient `update` has. Nothing changes unless `is_sound`.
TracedUpdate::Slots update_parameter(Draft& draft, const StepSettings& settings,
                                     const TrainedParameter& parameter, Update update,
                                     const Tensor& is_sound) {
  if (!settings.optimizer) fail("a run without an optimizer cannot train");
  const Optimizer& optimizer = *settings.optimizer;
  const std::string& path = parameter.weight.parameter->name();
  const Shape& shape = parameter.weight.parameter->shape();
  const auto write = [&](const std::string& name, const Tensor& value) {
    if (!value.defined() || value.shape() != shape)
      refuse("{} must leave {} a tensor of shape {}", optimizer.describe(), name, to_string(shape));
    draft.write(name, where(is_sound, value, draft.input(name)));
  };

  TracedUpdate::Slots slots{.weight = std::string(slot::kWeights) + path};
  update.name = path;
  update.weight = draft.read_weight(parameter.weight);
  update.is_hidden = parameter.is_hidden;
  for (const std::string& state : optimizer.state_for(update)) {
    slots.state.push_back(fmt::format("{}{}/{}", slot::kOptimizer, state, path));
    if (parameter.weight.storage != DType::f32) draft.storage_slots.insert(slots.state.back());
    update.state.push_back(draft.read(slots.state.back(), {DType::f32, shape}));
  }
  if (const ParameterGroup* group = group_of(settings.update, path)) {
    update.learning_rate = update.learning_rate * group->rate_factor;
    update.group_decay = group->weight_decay;
  }

  optimizer.update(update);
  if (update.state.size() != slots.state.size())
    refuse("{} must leave {} tensors of state", optimizer.describe(), slots.state.size());
  write(slots.weight, update.weight);
  for (std::size_t i = 0; i < slots.state.size(); ++i) write(slots.state[i], update.state[i]);
  return slots;
}

// The number of this update among those of the parameters that are trained after `step`.
Tensor count_update(Draft& draft, std::int64_t step) {
  const std::string name = fmt::format("{}{}", draft.of_turn(slot::kUpdateCount),
                                       step > 0 ? fmt::format(" after step {}", step) : "");
  const Tensor done = draft.read(name, {DType::i32});
  if (!draft.is_written(name)) draft.write_whole(name, where(draft.update->is_sound, done + 1, done));
  return cast(done + 1, DType::f32);
}

}  // namespace

void check_settings(const UpdateOptions& options) {
  if (options.accumulate < 1 && options.accumulate != UpdateOptions::kFewestParts)
    refuse("`update.accumulate` is {}, but must be 1 or more", options.accumulate);
  if (options.lora_rank < 0 || options.lora_rank > kLargestRank)
    refuse("`update.lora_rank` is {}, but must be from 1 to {}, or 0 for none", options.lora_rank,
           kLargestRank);
  if (!(options.average_weights >= 0 && options.average_weights < 1))
    refuse("`update.average_weights` is {}, but must be a decay below 1, such as 0.99",
           options.average_weights);
  for (const Unfreezing& later : options.unfreeze) {
    if (later.after_step < 0)
      refuse("\"{}\" cannot be unfrozen after step {}", later.pattern, later.after_step);
  }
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

void add_update(Draft& draft, const StepSettings& settings, std::span<const TrainedParameter> trained,
                std::vector<Tensor> gradients, const Tensor& own_totals) {
  TracedUpdate& traced =
      draft.update.emplace(TracedUpdate{.gradients = std::move(gradients), .squared_norm = 0.0});
  traced.last_earlier_node = graph::node_of(traced.squared_norm).serial;
  for (const Tensor& gradient : traced.gradients)
    traced.squared_norm = traced.squared_norm + sum_of_squares(gradient);
  const Tensor norm = sqrt(traced.squared_norm);
  const Tensor totals = draft.across_replicas(own_totals);
  const Tensor has_loss = is_finite(sum(slice(totals, 0, 0, 2 * loss_terms(*draft.result.names))));
  const Tensor is_sound = traced.is_sound = is_finite(norm) & has_loss;
  const bool is_scaled = settings.types.products == DType::f16;
  const Tensor is_expected =
      is_scaled ? is_sound | adjust_loss_scale(draft, has_loss & logical_not(is_sound), is_sound) : is_sound;

  count_update(draft, 0);
  const Tensor earlier = draft.read(slot::kFirstSkipped, {DType::i32});
  const Tensor skipped =
      where(is_expected | (earlier > 0), earlier, draft.read(slot::kStep, {DType::i32}) + 1);
  draft.write_whole(slot::kFirstSkipped, skipped);
  draft.result.program.outputs = {totals, norm, skipped};
  if (is_scaled) draft.result.program.outputs.push_back(loss_scale(draft));

  const UpdateOptions& options = settings.update;
  const Tensor shrink = minimum(options.clip_norm / (norm + 1e-6), 1.0);
  const Tensor rate = draft.read(slot::kRate, {DType::f32});
  for (std::size_t i = 0; i < trained.size(); ++i) {
    Update update{.learning_rate = rate, .count = count_update(draft, *trained[i].weight.changes_after)};
    update.gradient = options.clip_norm > 0 ? traced.gradients[i] * shrink : traced.gradients[i];
    if (options.clip_value > 0)
      update.gradient = clamp(update.gradient, -options.clip_value, options.clip_value);
    traced.slots.push_back(update_parameter(draft, settings, trained[i], std::move(update), is_sound));
  }
}

}  // namespace levin::train
