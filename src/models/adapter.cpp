#include "models/adapter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <regex>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/safetensors.hpp"
#include "hub/cache.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"

namespace levin::models {
namespace {

namespace fs = std::filesystem;
using formats::JsonObject;

constexpr const char* kBaseKey = "base_model_name_or_path";

// These are followed, show in the tensors' names and shapes, or do not change a result.
constexpr auto kKnownSettings = std::to_array<std::string_view>({kBaseKey,
                                                                 "alpha_pattern",
                                                                 "auto_mapping",
                                                                 "bias",
                                                                 "eva_config",
                                                                 "exclude_modules",
                                                                 "fan_in_fan_out",
                                                                 "inference_mode",
                                                                 "layers_pattern",
                                                                 "layers_to_transform",
                                                                 "lora_alpha",
                                                                 "lora_dropout",
                                                                 "megatron_core",
                                                                 "modules_to_save",
                                                                 "peft_type",
                                                                 "peft_version",
                                                                 "qalora_group_size",
                                                                 "r",
                                                                 "rank_pattern",
                                                                 "revision",
                                                                 "target_modules",
                                                                 "task_type",
                                                                 "use_rslora"});

void expect_plain_lora(const JsonObject& config) {
  if (const auto type = config.get<std::string>("peft_type"); type != "LORA")
    refuse("{}: Levin merges only LoRA, not the peft_type {:.100}", config.source(), type);
  for (const auto& [key, value] : config.json().items()) {
    // The other ways to start, such as PiSSA, change the model's own weights too.
    const bool is_plain_start = key == "init_lora_weights" && (value == true || value == "gaussian" ||
                                                               value == "eva" || value == "orthogonal");
    if (value.empty() || value == false || is_plain_start || std::ranges::count(kKnownSettings, key) > 0)
      continue;
    refuse("{}: Levin does not merge an adapter with {:.100} = {:.100}. Use peft's merge_and_unload",
           config.source(), key, formats::to_text(value));
  }
}

// The first pattern that matches the end of the layer's name counts.
double alpha_of(const JsonObject& config, const std::string& layer) {
  constexpr std::size_t kLongestPattern = 500;  // The library's parser recurses.
  const auto patterns = config.get("alpha_pattern", JsonObject::parse("{}", config.source()));
  for (const std::string& pattern : patterns.keys()) {
    try {
      if (pattern.size() > kLongestPattern) throw std::regex_error(std::regex_constants::error_complexity);
      const std::regex whole(R"((.*\.)?()" + pattern + ')',
                             std::regex::ECMAScript | std::regex_constants::__polynomial);
      if (std::regex_match(layer, whole)) return patterns.get<double>(pattern);
    } catch (const std::regex_error&) {
      refuse("{}: Levin cannot read the alpha_pattern '{:.100}'", config.source(), pattern);
    }
  }
  return config.get("lora_alpha", 8.0);
}

// Adds `scale * b @ a` to a linear layer's weight, or its transpose to an embedding table.
void add_product(const Array& b, const Array& a, float scale, bool transposes, Array& weight) {
  const std::int64_t rank = a.shape()[0];
  const std::int64_t inputs = a.shape()[1];
  const std::int64_t outputs = b.shape()[0];
  const std::span a_values = a.values<float>();
  const std::span b_values = b.values<float>();
  const std::span sums = weight.mutable_values<float>();
  for (std::int64_t output = 0; output < outputs; ++output) {
    for (std::int64_t k = 0; k < rank; ++k) {
      const float factor = scale * b_values[output * rank + k];
      for (std::int64_t input = 0; input < inputs; ++input)
        sums[transposes ? input * outputs + output : output * inputs + input] +=
            factor * a_values[k * inputs + input];
    }
  }
}

// By their names in the model, without the scopes in which peft wraps it and its layers.
NamedArrays read_adapter(const fs::path& file) {
  if (!is_present(file)) refuse("{} is missing; Levin does not read an adapter from a pickle", file.string());
  NamedArrays tensors;
  for (const auto& [stored, values] : formats::read_safetensors(file).tensors) {
    std::string name = stored;
    for (const std::string_view scope : {"base_model.model.", "base_layer."}) {
      if (const std::size_t at = name.find(scope); at != std::string::npos) name.erase(at, scope.size());
    }
    tensors[name] = values.cast(DType::f32);
  }
  return tensors;
}

}  // namespace

void merge_adapter(const fs::path& folder, SavedModel& model) {
  const auto config = JsonObject::read(folder / kAdapterFile);
  expect_plain_lora(config);
  const NamedArrays adapter = read_adapter(folder / kAdapterWeightsFile);
  const Family& family = family_of(model.config);
  NamedArrays& weights = model.weights;

  // A tied word head keeps the embeddings as they were.
  if (has_word_head(model) && weights.contains(family.names.word_embeddings))
    weights.try_emplace(family.names.word_decoder + ".weight", weights.at(family.names.word_embeddings));
  for (const auto& [name, values] : adapter) {
    if (name.find(".lora_") == std::string::npos) weights[family.name_in_model(name)] = values;
  }
  for (const auto& [name, a] : adapter) {
    const bool is_table = name.ends_with(".lora_embedding_A");
    if (!is_table && !name.ends_with(".lora_A.weight")) continue;
    const std::string layer = name.substr(0, name.rfind(".lora_"));
    const auto b = adapter.find(layer + (is_table ? ".lora_embedding_B" : ".lora_B.weight"));
    const auto weight = weights.find(family.name_in_model(layer + ".weight"));
    const bool is_matrix = weight != weights.end() && weight->second.shape().size() == 2;
    const std::int64_t rank = a.size() > 0 && a.shape().size() == 2 ? a.shape()[0] : -1;
    if (!is_matrix || b == adapter.end() ||
        a.shape() != Shape{rank, weight->second.shape()[is_table ? 0 : 1]} ||
        b->second.shape() != Shape{weight->second.shape()[is_table ? 1 : 0], rank})
      refuse("the adapter in {} does not fit the model's weights at {:.200}", folder.string(), layer);
    const double divisor = config.get("use_rslora", false) ? std::sqrt(rank) : static_cast<double>(rank);
    add_product(b->second, a, static_cast<float>(alpha_of(config, layer) / divisor), is_table,
                weight->second);
  }
}

std::string adapted_model(const fs::path& folder) {
  const std::string own = hub::cached_name(folder);
  if (own.empty() || !is_present(folder / kAdapterFile)) return "";
  const JsonObject config = JsonObject::read(folder / kAdapterFile);
  std::string base = config.get<std::string>(kBaseKey, "");
  if (base == own || !hub::is_hub_name(base)) return "";
  if (config.has("revision")) base += '@' + config.get<std::string>("revision");
  if (!hub::ModelName::parse(base)) refuse("{}: the revision is no commit, tag or branch", config.source());
  return base;
}

void refuse_lone_adapter(const fs::path& folder, const std::string& name) {
  if (!is_present(folder / kAdapterFile)) return;
  refuse(
      "{} has only a PEFT adapter for {:.200}. Put that model's files beside it, or save the result of "
      "peft's merge_and_unload",
      name, JsonObject::read(folder / kAdapterFile).get<std::string>(kBaseKey, "another model"));
}

}  // namespace levin::models
