#include "train/step/weights.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"
#include "train/step/roles.hpp"

namespace levin::train {

Weights::Weights(const StepSettings& settings, int replicas)
    : options_(settings.update),
      storage_(settings.types.storage),
      seed_(settings.seed),
      trains_(settings.optimizer.has_value()),
      divides_(trains_ && replicas > 1 && settings.strategy == Strategy::fully_sharded) {
  if (trains_ && settings.optimizer->parts() != nullptr) optimizer_parts_ = *settings.optimizer->parts();
}

const Unfreezing* Weights::unfreezing_of(const std::string& path) const {
  const auto found = std::ranges::find_if(
      options_.unfreeze, [&](const Unfreezing& own) { return nn::matches(own.pattern, path); });
  return found == options_.unfreeze.end() ? nullptr : &*found;
}

bool Weights::is_frozen(const nn::Parameter& parameter) const {
  const auto covers = [&](const std::string& pattern) { return nn::matches(pattern, parameter.name()); };
  return parameter.frozen() || (trains_ && std::ranges::any_of(options_.freeze, covers));
}

// What is not trained is never rounded, so that it comes out of a run as it went in.
Weight Weights::decide(const nn::ParameterPtr& parameter, bool is_trained) const {
  Weight weight{.parameter = parameter, .is_divided = divides_ && parameter->shape().size() >= 2};
  const Unfreezing* later = trains_ ? unfreezing_of(parameter->name()) : nullptr;
  if (later == nullptr && (!is_trained || is_frozen(*parameter))) return weight;
  if (!parameter->is_statistic()) weight.storage = storage_;
  if (!trains_) return weight;
  weight.changes_after = later != nullptr ? later->after_step : 0;
  weight.is_averaged = options_.average_weights > 0;
  return weight;
}

std::vector<Tensor> Weights::adapt(std::span<const Tensor> roots) {
  if (!trains_ || options_.lora_rank == 0) return {roots.begin(), roots.end()};
  std::vector<Tensor> inputs = graph::inputs_behind(roots);
  std::erase_if(inputs, [](const Tensor& input) { return !nn::parameter_of(input); });
  const std::vector<ParameterRole> roles = find_roles(roots, inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const nn::ParameterPtr parameter = nn::parameter_of(inputs[i]);
    const auto [entry, is_new] =
        weights_.try_emplace(parameter->name(), decide(parameter, roles[i] == ParameterRole::head));
    if (!is_new || roles[i] != ParameterRole::hidden_matrix || is_frozen(*parameter) ||
        entry->second.changes_after)
      continue;
    entry->second.has_adapter = true;
    const Adapter& adapter = adapters_.emplace_back(inputs[i], options_.lora_rank, seed_);
    for (const Tensor& factor : {adapter.down, adapter.up}) {
      const nn::ParameterPtr own = nn::parameter_of(factor);
      weights_[own->name()] = {.parameter = own,
                               .changes_after = 0,
                               .is_averaged = options_.average_weights > 0,
                               .is_adapter = true};
    }
  }
  if (adapters_.empty())
    refuse(
        "`update.lora_rank` adapts the matrices of hidden layers, and the model has none that is not frozen");
  return apply_adapters(roots, adapters_);
}

const Weight& Weights::of(const nn::ParameterPtr& parameter) {
  auto found = weights_.find(parameter->name());
  if (found == weights_.end())
    found = weights_.emplace(parameter->name(), decide(parameter, !trains_ || options_.lora_rank == 0)).first;
  if (found->second.parameter != parameter) {
    refuse("the model has two parameters named {}, of different Parameters: put them in different scopes",
           parameter->name());
  }
  return found->second;
}

const Weight* Weights::named(std::string_view path) const {
  const auto found = weights_.find(path);
  return found == weights_.end() ? nullptr : &found->second;
}

bool Weights::enter(std::int64_t step) {
  const std::int64_t before = std::exchange(step_, std::max<std::int64_t>(step, 1));
  const auto differs = [&](const Unfreezing& own) {
    return (own.after_step < before) != (own.after_step < step_);
  };
  return std::ranges::any_of(options_.unfreeze, differs);
}

void Weights::expect_matches() const {
  const auto expect = [&](const std::string& pattern, std::string_view use) {
    const auto is_covered = [&](const auto& weight) { return nn::matches(pattern, weight.first); };
    if (std::ranges::any_of(weights_, is_covered)) return;
    refuse(
        "no parameter of the model matches {} \"{}\": their paths are such as {} and {}, and * stands for "
        "any text",
        use, pattern, weights_.begin()->first, weights_.rbegin()->first);
  };
  for (const OptimizerPart& part : optimizer_parts_) expect(part.pattern, "the optimizer's pattern");
  for (const ParameterGroup& group : options_.groups) expect(group.pattern, "the group");
  for (const std::string& pattern : options_.freeze) expect(pattern, "`update.freeze`");
  for (const Unfreezing& later : options_.unfreeze) expect(later.pattern, "the unfreezing of");
}

}  // namespace levin::train
