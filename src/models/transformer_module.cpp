#include "models/transformer_module.hpp"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "models/folder_files.hpp"

namespace levin::models {
namespace {

using formats::Json;

// Settings are named by their JSON pointers. A later length outranks an earlier one.
constexpr std::array kLengths{"/max_seq_length", "/processor_kwargs/model_max_length",
                              "/tokenizer_args/model_max_length", "/processing_kwargs/text/max_length",
                              "/processing_kwargs/common/max_length"};

// Wherever they stand, these choose how a result is computed, or concern inputs that are not text.
constexpr auto kHarmless = std::to_array<std::string_view>(
    {"/backend/", "/unpad_inputs/", "/attn_implementation/", "/dtype/", "/torch_dtype/",
     "/trust_remote_code/", "/add_pooling_layer/", "/use_fast/", "/padding/", "/pad_to_multiple_of/",
     "/processing_kwargs/audio/", "/processing_kwargs/image/", "/processing_kwargs/video/",
     "/processing_kwargs/chat_template/"});

// The values that say what Levin does anyway.
bool is_usual(const std::string& setting, const Json& value, bool is_cross_encoder) {
  if (setting == "/transformer_task")
    return value == (is_cross_encoder ? "sequence-classification" : "feature-extraction");
  if (setting == "/modality_config/text/method") return value == "forward";
  if (setting == "/modality_config/text/method_output_name")
    return value == (is_cross_encoder ? "logits" : "last_hidden_state");
  if (setting == "/module_output_name") return value == (is_cross_encoder ? "scores" : "token_embeddings");
  if (setting.ends_with("/truncation")) return value == true || value == "longest_first";
  return setting.ends_with("/add_special_tokens") && value == true;
}

}  // namespace

void read_transformer_module(const formats::JsonObject& file, SentenceModules& modules) {
  modules.lower_case = file.get("do_lower_case", false);
  const formats::JsonObject settings(file.json().empty() ? file.json() : file.json().flatten(),
                                     file.source());
  for (const char* length : kLengths) {
    if (settings.has(length)) modules.max_length = length_limit(settings, length);
  }
  for (const auto& [setting, value] : settings.json().items()) {
    const std::string path = setting + '/';
    const auto is_in_path = [&](std::string_view part) { return path.find(part) != std::string::npos; };
    const bool is_followed = setting == "/do_lower_case" || std::ranges::count(kLengths, setting) > 0;
    if (value.is_null() || is_followed || std::ranges::any_of(kHarmless, is_in_path) ||
        is_usual(setting, value, modules.is_cross_encoder))
      continue;
    refuse("{}: Levin does not follow {:.100} = {:.100}", file.source(), setting.substr(1),
           formats::to_text(value));
  }
}

}  // namespace levin::models
