#include "train/step/update.hpp"

#include <cmath>
#include <utility>

#include "core/fail.hpp"
#include "nn/parameter.hpp"

namespace levin::train {
namespace {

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
  const auto read = [&](const std::string& name) {
    draft.storage_slots.insert(name);
    return draft.read(name, {DType::f32, parameter.shape});
  };
  const auto write = [&](const std::string& name, const Tensor& value) {
    if (!value.defined() || value.shape() != parameter.shape)
      refuse("{} must leave {} a tensor of shape {}", optimizer.describe(), name, to_string(parameter.shape));
    draft.write(name, where(is_sound, value, read(name)));
  };

  TracedUpdate::Slots slots{.weight = std::string(slot::kWeights) + parameter.name};
  update.name = parameter.name;
  update.weight = read(slots.weight);
  update.is_hidden = parameter.is_hidden;
  for (const std::string& state : optimizer.state_for(update)) {
    slots.state.push_back(fmt::format("{}{}/{}", slot::kOptimizer, state, parameter.name));
    update.state.push_back(read(slots.state.back()));
  }
  if (const ParameterGroup* group = group_of(settings.update, parameter.name)) {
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

}  // namespace

void check_settings(const UpdateOptions& options) {
  if (options.accumulate < 1) refuse("`update.accumulate` is {}, but must be 1 or more", options.accumulate);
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
  for (std::size_t i = 0; i < trained.size(); ++i) {
    Update update = shared;
    update.gradient = options.clip_norm > 0 ? traced.gradients[i] * shrink : traced.gradients[i];
    if (options.clip_value > 0)
      update.gradient = clamp(update.gradient, -options.clip_value, options.clip_value);
    traced.slots.push_back(update_parameter(draft, settings, trained[i], std::move(update), is_sound));
  }
}

}  // namespace levin::train
