#include <nlohmann/json.hpp>

#include "bert/folder_files.hpp"
#include "core/fail.hpp"
#include "core/format_version.hpp"
#include "formats/json.hpp"

namespace levin::bert {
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

std::string architecture_of(const JsonObject& file) {
  const auto architectures = file.get<Strings>("architectures", {});
  return architectures.empty() ? "" : architectures.front();
}

// A missing field has the value that BERT has, as in transformers.
void expect_setting(const JsonObject& file, const std::string& key, const std::string& supported) {
  const auto value = file.get<std::string>(key, supported);
  if (value != supported) {
    refuse("{} has the {} '{}', and Levin runs only BERT models with '{}'", file.source(), key, value,
           supported);
  }
}

void expect_bert(const JsonObject& file) {
  expect_setting(file, "model_type", "bert");
  const std::string architecture = architecture_of(file);
  if (!file.has("model_type") && !architecture.empty() && !architecture.starts_with("Bert")) {
    refuse("{} describes a {}, and Levin runs only BERT models", file.source(), architecture);
  }
  expect_setting(file, "hidden_act", "gelu");
  expect_setting(file, "position_embedding_type", "absolute");
  if (file.get("is_decoder", false)) {
    refuse("{} describes a decoder (is_decoder), and Levin runs BERT only as an encoder", file.source());
  }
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
}

}  // namespace

Config load_config(const std::filesystem::path& folder) {
  const JsonObject file = read_config_file(folder);
  expect_bert(file);
  const Config base;
  const Config config{.vocabulary_size = file.get<int>("vocab_size"),
                      .layers = file.get<int>("num_hidden_layers"),
                      .width = file.get<int>("hidden_size"),
                      .heads = file.get<int>("num_attention_heads"),
                      .inner_width = file.get<int>("intermediate_size"),
                      .max_positions = file.get("max_position_embeddings", base.max_positions),
                      .token_types = file.get("type_vocab_size", base.token_types),
                      .dropout = file.get("hidden_dropout_prob", base.dropout),
                      .attention_dropout = file.get("attention_probs_dropout_prob", base.attention_dropout),
                      .layer_norm_epsilon = file.get("layer_norm_eps", base.layer_norm_epsilon),
                      .initializer_range = file.get("initializer_range", base.initializer_range)};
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
  }
  return head;
}

std::string config_text(const SavedModel& model) {
  const Config& config = model.config;
  Json file{{"model_type", "bert"},
            {"vocab_size", config.vocabulary_size},
            {"num_hidden_layers", config.layers},
            {"hidden_size", config.width},
            {"num_attention_heads", config.heads},
            {"intermediate_size", config.inner_width},
            {"max_position_embeddings", config.max_positions},
            {"type_vocab_size", config.token_types},
            {"hidden_act", "gelu"},
            {"hidden_dropout_prob", config.dropout},
            {"attention_probs_dropout_prob", config.attention_dropout},
            {"layer_norm_eps", config.layer_norm_epsilon},
            {"initializer_range", config.initializer_range},
            {"pad_token_id", model.tokenizer.special().pad}};
  add_head(model.head, file);
  return formats::to_text(file, 2) + '\n';
}

}  // namespace levin::bert
