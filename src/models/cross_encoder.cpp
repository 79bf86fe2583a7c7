// What sentence-transformers' CrossEncoder makes of a folder.

#include <algorithm>

#include "core/fail.hpp"
#include "formats/json.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/sentence_modules.hpp"

namespace levin::models {
namespace {

using formats::JsonObject;

// Before version 5.4 it was in config.json, under one of two keys.
std::string stated_activation(const SavedModel& model) {
  if (model.modules && !model.modules->activation.empty()) return model.modules->activation;
  const auto config =
      JsonObject::parse(model.other_settings.empty() ? "{}" : model.other_settings, kConfigFile);
  const auto older = config.get<std::string>("sbert_ce_default_activation_function", "");
  return config.has("sentence_transformers")
             ? config.get<JsonObject>("sentence_transformers").get("activation_fn", older)
             : older;
}

bool applies_sigmoid(const SavedModel& model) {
  if (model.head.problem_type == "regression") return false;
  const std::string activation = stated_activation(model);
  if (activation.empty() || activation.ends_with(".Sigmoid")) return true;
  if (activation.ends_with(".Identity")) return false;
  refuse("the model's activation_fn is {:.100}, and Levin has only Sigmoid and Identity", activation);
}

}  // namespace

CrossEncoderSettings cross_encoder_settings(const SavedModel& model) {
  CrossEncoderSettings settings{.max_length = model.max_length};
  // CrossEncoder passes over the modules of any other kind of model.
  if (model.modules && model.modules->is_cross_encoder) {
    const SentenceModules& modules = *model.modules;
    if (!modules.refusal.empty()) throw InputError(modules.refusal);
    settings = {modules.max_length, modules.prompt, modules.lower_case};
  }
  settings.max_length = std::min(settings.max_length, model.config.max_positions);
  const auto bias = model.weights.find(family_of(model.config).names.classifier + ".bias");
  if (bias != model.weights.end() && bias->second.size() == 1)
    settings.applies_sigmoid = applies_sigmoid(model);
  return settings;
}

}  // namespace levin::models
