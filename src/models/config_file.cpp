#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/format_version.hpp"
#include "formats/json.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/replacement.hpp"

namespace levin::models {
namespace {

using formats::Json;
using formats::JsonObject;
using Strings = std::vector<std::string>;

// Of what Levin adds to the file. Other programs' folders have none of it.
constexpr int kVersion = 1;

JsonObject read_config_file(const std::filesystem::path& folder) {
  JsonObject file = JsonObject::read(folder / kConfigFile);
  const int version = file.has("levin") ? file.get<JsonObject>("levin").get("version", kVersion) : kVersion;
  if (version > kVersion) refuse_newer_format(file.source(), version, kVersion);
  return file;
}

// transformers follows these in any family.
void refuse_unfollowed(const JsonObject& file) {
  for (const char* key : {"quantization_config", "pruned_heads", "is_causal", "per_layer_config",
                          "configuration_files", "transformers_weights"}) {
    const Json value = file.json().value(key, Json());
    if (!value.empty() && value != false && value != kWeightsFile)
      refuse("{}: Levin does not run a model with {} = {:.100}", file.source(), key, formats::to_text(value));
  }
}

std::string architecture_of(const JsonObject& file) {
  const auto architectures = file.get<Strings>("architectures", {});
  return architectures.empty() ? "" : architectures.front();
}

Strings labels_of(const JsonObject& file) {
  if (!file.has("id2label")) return {};
  const auto names = file.get<JsonObject>("id2label");
  Strings labels(names.keys().size());
  for (std::size_t id = 0; id < labels.size(); ++id) labels[id] = names.get<std::string>(std::to_string(id));
  return labels;
}

void add_head(const HeadInfo& head, Json& file) {
  file["architectures"] = Strings{head.architecture};
  for (std::size_t id = 0; id < head.labels.size(); ++id) {
    file["id2label"][std::to_string(id)] = head.labels[id];
    file["label2id"][head.labels[id]] = id;
  }
  if (!head.problem_type.empty()) file["problem_type"] = head.problem_type;
  file["levin"]["version"] = kVersion;
  if (!head.text_columns.empty()) file["levin"]["text_columns"] = head.text_columns;
  if (!head.label_column.empty()) file["levin"]["label_column"] = head.label_column;
  if (head.sequence_length > 0) file["levin"]["sequence_length"] = head.sequence_length;
  if (head.reads_windows) file["levin"]["reads_windows"] = true;
  if (!head.label_separator.empty()) file["levin"]["label_separator"] = head.label_separator;
  if (!head.thresholds.empty()) file["levin"]["thresholds"] = head.thresholds;
  if (head.allows_no_answer) file["levin"]["allows_no_answer"] = true;
  if (head.answer_length > 0) file["levin"]["answer_length"] = head.answer_length;
  if (!head.none_label.empty()) file["levin"]["none_label"] = head.none_label;
  if (!head.value_labels.empty()) file["levin"]["value_labels"] = head.value_labels;
}

void add_special_ids(const SpecialIds& ids, Json& file) {
  for (const auto& [key, id] : {std::pair{"cls_token_id", ids.cls}, std::pair{"bos_token_id", ids.cls},
                                std::pair{"sep_token_id", ids.sep}, std::pair{"eos_token_id", ids.sep}}) {
    if (id >= 0 && !file.contains(key)) file[key] = id;
  }
}

}  // namespace

Config load_config(const std::filesystem::path& folder) {
  const JsonObject file = read_config_file(current_folder(folder));
  const Family& family = family_in(file, file.source());
  refuse_unfollowed(file);
  Config config = family.read_config(file);
  config.model_type = family.model_type;
  try {
    config.check();
  } catch (const InputError& error) {
    refuse("{}: {}", file.source(), error.what());
  }
  return config;
}

HeadInfo load_head(const std::filesystem::path& folder) {
  const JsonObject file = read_config_file(folder);
  HeadInfo head{.architecture = architecture_of(file),
                .labels = labels_of(file),
                .problem_type = file.get<std::string>("problem_type", "")};
  if (file.has("levin")) {
    const auto defaults = file.get<JsonObject>("levin");
    head.text_columns = defaults.get<Strings>("text_columns", {});
    head.label_column = defaults.get<std::string>("label_column", "");
    head.sequence_length = defaults.get("sequence_length", 0);
    if (head.sequence_length < 0) refuse("{}: the sequence_length is negative", file.source());
    head.reads_windows = defaults.get("reads_windows", false);
    head.label_separator = defaults.get<std::string>("label_separator", "");
    head.thresholds = defaults.get<std::vector<double>>("thresholds", {});
    head.allows_no_answer = defaults.get("allows_no_answer", false);
    head.answer_length = defaults.get("answer_length", 0);
    head.none_label = defaults.get<std::string>("none_label", "");
    head.value_labels = defaults.get<Strings>("value_labels", {});
  }
  return head;
}

// Fields that describe the head, the tokenizer or the file of weights would not hold for a saved model.
std::string load_other_settings(const std::filesystem::path& folder) {
  Json file = read_config_file(folder).json();
  for (const char* key :
       {"architectures", "id2label", "label2id", "num_labels", "_num_labels", "problem_type", "levin",
        "classifier_dropout", "tie_word_embeddings", "tokenizer_class", "auto_map", "dtype", "torch_dtype",
        "quantization_config", "transformers_version", "_name_or_path"}) {
    file.erase(key);
  }
  return formats::to_text(file);
}

std::string config_text(const SavedModel& model) {
  const Family& family = family_of(model.config);
  Json file = model.other_settings.empty()
                  ? Json::object()
                  : JsonObject::parse(model.other_settings, "the model's other settings").json();
  file["model_type"] = family.model_type;
  if (const std::int32_t pad = model.tokenizer.special().pad; pad >= 0) file["pad_token_id"] = pad;
  family.write_config(model.config, file);
  if (family.names_special_tokens) add_special_ids(model.tokenizer.special(), file);
  add_head(model.head, file);
  return formats::to_text(file, 2) + '\n';
}

}  // namespace levin::models
