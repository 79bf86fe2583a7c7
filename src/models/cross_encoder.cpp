// What sentence-transformers' CrossEncoder makes of a folder.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "formats/json.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/sentence_modules.hpp"

namespace levin::models {
namespace {

using formats::JsonObject;

// Before version 5.4 the activation was in config.json, under one of these.
constexpr const char* kOldestActivationKey = "sbert_ce_default_activation_function";
constexpr const char* kSettingsKey = "sentence_transformers";

JsonObject other_settings_of(const SavedModel& model) {
  return JsonObject::parse(model.other_settings.empty() ? "{}" : model.other_settings, kConfigFile);
}

std::string stated_activation(const SavedModel& model) {
  if (model.modules && !model.modules->activation.empty()) return model.modules->activation;
  const JsonObject config = other_settings_of(model);
  const auto older = config.get<std::string>(kOldestActivationKey, "");
  return config.has(kSettingsKey) ? config.get<JsonObject>(kSettingsKey).get("activation_fn", older) : older;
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

bool is_cross_encoder(const SavedModel& model) {
  return (model.modules && model.modules->is_cross_encoder) || !stated_activation(model).empty();
}

void copy_cross_encoder_settings(const SavedModel& from, SavedModel& to) {
  to.modules = from.modules && from.modules->is_cross_encoder ? from.modules : nullptr;
  const JsonObject stated = other_settings_of(from);
  formats::Json settings = other_settings_of(to).json();
  for (const char* key : {kOldestActivationKey, kSettingsKey}) {
    settings.erase(key);
    if (stated.has(key)) settings[key] = stated.json().at(key);
  }
  to.other_settings = formats::to_text(settings);
}

}  // namespace levin::models
