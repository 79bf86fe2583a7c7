#include "models/heads.hpp"

#include "core/fail.hpp"
#include "models/family.hpp"

namespace levin::models {
namespace {

// The first tensor that `build` makes and the model lacks, or else nothing.
template <class Build>
std::string missing_tensor(const SavedModel& model, Build build) {
  const Parameters parameters;
  build(parameters.root(), model.config);
  for (const std::string& name : parameters.names()) {
    if (!model.weights.contains(name)) return name;
  }
  return {};
}

}  // namespace

bool is_below(const std::string& name, const std::string& scope) { return name.starts_with(scope + '.'); }

std::string sequence_architecture(const Config& config) {
  return family_of(config).architecture("SequenceClassification");
}

// A head that classifies tokens, or chooses among answers, has tensors of the same names.
bool has_sequence_head(const SavedModel& model) {
  const std::string& scope = family_of(model.config).names.classifier;
  const std::string& architecture = model.head.architecture;
  return model.weights.contains(scope + ".weight") && model.weights.contains(scope + ".bias") &&
         (architecture.empty() || architecture.ends_with(kSequenceClassification));
}

Array& classifier_weight(SavedModel& model) {
  return model.weights.at(family_of(model.config).names.classifier + ".weight");
}

Array& classifier_bias(SavedModel& model) {
  return model.weights.at(family_of(model.config).names.classifier + ".bias");
}

NamedArrays take_scope(SavedModel& model, const std::string& scope) {
  NamedArrays taken;
  for (const auto& [name, values] : model.weights) {
    if (is_below(name, scope)) taken.emplace(name, values);
  }
  for (const auto& [name, values] : taken) model.weights.erase(name);
  return taken;
}

HeadInfo labelled_head(const SavedModel& model, const std::string& scope) {
  const auto bias = model.weights.find(scope + ".bias");
  if (bias == model.weights.end()) refuse("the model's weights lack {}.bias", scope);
  const auto outputs = static_cast<std::size_t>(bias->second.size());
  HeadInfo head = model.head;
  if (head.labels.empty()) {
    while (head.labels.size() < outputs) head.labels.push_back(fmt::format("LABEL_{}", head.labels.size()));
  }
  if (head.labels.size() != outputs || outputs == 0) {
    refuse("the model's config.json names {} labels, but its head has {} outputs", head.labels.size(),
           outputs);
  }
  return head;
}

bool has_next_sentence_head(const SavedModel& model) {
  const auto build = family_of(model.config).next_sentence_head;
  return build != nullptr && missing_tensor(model, build).empty();
}

bool has_word_head(const SavedModel& model) {
  const auto build = family_of(model.config).word_head;
  return build != nullptr && missing_tensor(model, build).empty();
}

void expect_word_head(const SavedModel& model) {
  const auto build = family_of(model.config).word_head;
  const std::string missing = build == nullptr ? "its family has none" : missing_tensor(model, build);
  if (missing.empty()) return;
  refuse("the model{} has no masked-word head ({}); use a pretrained one that kept its head",
         model.head.architecture.empty() ? "" : ", a " + model.head.architecture + ",", missing);
}

}  // namespace levin::models
