// The names of the hashes are part of the format: keep their wording.

#include "train/loop/run_start.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/checksum.hpp"
#include "formats/safetensors.hpp"
#include "graph/hash.hpp"
#include "levin/version.hpp"
#include "nn/combined_optimizer.hpp"
#include "nn/example_hash.hpp"
#include "train/files/differences.hpp"
#include "train/files/run_folder.hpp"
#include "train/step/host_run.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWeights = "the starting weights";

// Data with a fingerprint of its own has that among the settings, and a stream's hash is in its place.
Settings hashes_of_data(const FitInputs& inputs) {
  Settings hashes;
  const auto add = [&](const std::string& name, const Dataset& data) {
    if (data.fingerprint() == 0) hashes[name] = to_hex(nn::hash_of(data, {.seed = inputs.options.seed}));
  };
  if (inputs.train) add("the training examples", inputs.train->data());
  for (const auto& [name, batches] : inputs.validation)
    add(name.empty() ? "the validation examples" : "the validation examples of " + name, batches.data());
  return hashes;
}

// What the model only logs or tracks may change. Nothing if the model refuses a batch without padding.
std::optional<std::uint64_t> hash_of_losses(const Model& model, const Optimizer& optimizer,
                                            std::span<const Example> examples) try {
  nn::StepRecord record{.training = true, .seed = 0U};
  const Loss loss = record.trace_loss(model, exact_inputs(examples));
  std::vector<Tensor> roots;
  for (const std::string& name : nn::losses_of(optimizer)) {
    for (const Loss::Term& term : record.named_loss(name, loss).terms)
      roots.insert(roots.end(), {term.sum, term.weight});
  }
  return graph::hash_of(roots);
} catch (const InputError&) {
  return std::nullopt;
}

}  // namespace

RunStart::RunStart(const FitInputs& inputs, const Model& model, std::span<const Example> opening,
                   std::vector<nn::ParameterPtr> parameters)
    : options_(inputs.options), parameters_(std::move(parameters)), hashes_(hashes_of_data(inputs)) {
  if (options_.record.identifies_model) return;
  // Another version may trace the same model into other operations.
  if (const auto hash = hash_of_losses(model, inputs.optimizer, opening))
    hashes_[fmt::format("the loss's operations in Levin {}", version())] = to_hex(*hash);
  std::uint64_t sum = 0;  // The order in which parameters are made does not matter.
  for (const nn::ParameterPtr& parameter : parameters_) sum += parameter->fingerprint();
  hashes_[kWeights] = to_hex(sum);
}

void RunStart::recognize_weights(const Settings& stored, const CheckpointStore& checkpoints) {
  if (!hashes_.contains(kWeights) || !stored.contains(kWeights) ||
      hashes_.at(kWeights) == stored.at(kWeights))
    return;
  const auto is_from_run = [origin = origin_for(stored)](const nn::ParameterPtr& own) {
    return own->origin() == origin;
  };
  if (std::ranges::all_of(parameters_, is_from_run) ||
      std::ranges::any_of(checkpoints.committed(),
                          [&](const fs::path& folder) { return has_weights_of(folder); }))
    hashes_[kWeights] = stored.at(kWeights);
}

void RunStart::expect_same(const Settings& stored) const {
  std::vector<std::string> lines;
  for (const auto& [name, before, after] : changes(stored, hashes_)) {
    if (stored.contains(name) && hashes_.contains(name))
      lines.push_back(fmt::format("{} had the hash {}; now it is {}", name, before, after));
  }
  if (!lines.empty()) refuse_other_run(options_, lines);
}

void RunStart::mark_weights(const Settings& stored) const {
  if (!stored.contains(kWeights)) return;
  const std::uint64_t origin = origin_for(stored);
  for (const nn::ParameterPtr& parameter : parameters_) parameter->set_origin(origin);
}

std::uint64_t RunStart::origin_for(const Settings& stored) const {
  return checksum(setting_text(stored.at(kWeights)) +
                  fs::weakly_canonical(options_.output / kRunFile).string());
}

bool RunStart::has_weights_of(const fs::path& checkpoint) const try {
  const NamedArrays saved = formats::read_safetensors(checkpoint / kWeightsFile).tensors;
  return std::ranges::all_of(parameters_, [&](const nn::ParameterPtr& own) {
    const auto found = saved.find(own->name());
    return found != saved.end() && found->second.cast(DType::f32) == own->get();
  });
} catch (const InputError&) {
  return false;  // It is damaged.
}

}  // namespace levin::train
