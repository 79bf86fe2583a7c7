// RoBERTa (Liu and others, 2019). XLM-RoBERTa and CamemBERT differ from it only in their tokenizers.

#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "models/post_norm.hpp"

namespace levin::models {
namespace {

// Positions count from `pad_token_id` + 1.
Config read_config(const formats::JsonObject& file) {
  Config config = read_bert_config(file);
  config.padding_id = file.get("pad_token_id", config.padding_id);
  if (config.padding_id < 0 || config.padding_id >= config.max_positions)
    refuse("{}: positions count from the pad_token_id, which must be one of them", file.source());
  config.max_positions -= config.padding_id + 1;
  return config;
}

void write_config(const Config& config, formats::Json& file) {
  write_bert_config(config, file);
  file["pad_token_id"] = config.padding_id;
  file["max_position_embeddings"] = config.max_positions + config.padding_id + 1;
}

EncoderLayers encoder(const Scope& scope, const Config& config) {
  return post_norm_encoder(scope, config, {.first_position = config.padding_id + 1});
}

}  // namespace

Family roberta_family(std::string_view model_type, std::string_view class_prefix) {
  Family family = post_norm_family(model_type, class_prefix, "roberta");
  family.read_config = read_config;
  family.write_config = write_config;
  family.encoder = encoder;
  return family;
}

}  // namespace levin::models
