// ELECTRA (Clark and others, 2020): BERT, whose embeddings may be narrower than its layers. Only a generator
// has the masked-word head.

#include <nlohmann/json.hpp>

#include "models/post_norm.hpp"

namespace levin::models {
namespace {

Config read_config(const formats::JsonObject& file) {
  Config config = read_bert_config(file);
  const int embedding_width = file.get("embedding_size", 128);
  if (embedding_width != config.width) config.embedding_width = embedding_width;
  return config;
}

void write_config(const Config& config, formats::Json& file) {
  write_bert_config(config, file);
  file["embedding_size"] = config.embedding_width > 0 ? config.embedding_width : config.width;
}

SequencePooler pooler(const Scope& root, const Config& config) {
  return classifier_pooler(root, config, gelu);
}

WordHead word_head(const Scope& root, const Config& config) {
  const Scope scope = root / "generator_predictions";
  return post_norm_word_head(scope / "dense", Activation::gelu, scope / "LayerNorm",
                             root / "generator_lm_head", config);
}

MeanHead mean_head(const Config& config) { return post_norm_mean_head(config, {}, PoolerKind::rectifier); }

Tensor mean_features(const Tensor& mean, const Config& config) {
  return rectified_mean(mean, config, Activation::gelu);
}

}  // namespace

Family electra_family() {
  Family family = post_norm_family("electra", "Electra", "electra");
  family.names.word_bias = "generator_lm_head.bias";
  family.names.word_decoder = "generator_lm_head";
  family.read_config = read_config;
  family.write_config = write_config;
  family.pooler = pooler;
  family.word_head = word_head;
  family.mean_head = mean_head;
  family.mean_features = mean_features;
  return family;
}

}  // namespace levin::models
