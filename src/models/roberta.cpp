// RoBERTa (Liu and others, 2019). XLM-RoBERTa and CamemBERT differ from it only in their tokenizers.

#include "models/post_norm.hpp"

namespace levin::models {
namespace {

EncoderLayers encoder(const Scope& scope, const Config& config) {
  return post_norm_encoder(scope, config, {.first_position = config.padding_id + 1});
}

SequencePooler pooler(const Scope& root, const Config& config) {
  return classifier_pooler(root, config, tanh);
}

WordHead word_head(const Scope& root, const Config& config) {
  const Scope scope = root / "lm_head";
  return post_norm_word_head(scope / "dense", Activation::gelu, scope / "layer_norm", scope, config);
}

MeanHead mean_head(const Config& config) {
  return post_norm_mean_head(config, "roberta", {}, "classifier.dense", PoolerKind::tanh);
}

}  // namespace

Family roberta_family(std::string_view model_type, std::string_view class_prefix) {
  return {.model_type = model_type,
          .class_prefix = class_prefix,
          .names = {.encoder = "roberta",
                    .layers = "roberta.encoder",
                    .word_embeddings = "roberta.embeddings.word_embeddings.weight",
                    .pooler = "classifier.dense",
                    .classifier = "classifier.out_proj",
                    .word_bias = "lm_head.bias",
                    .word_decoder = "lm_head.decoder"},
          .read_config = read_roberta_config,
          .write_config = write_roberta_config,
          .encoder = encoder,
          .pooler = pooler,
          .current_name = post_norm_name,
          .word_head = word_head,
          .mean_head = mean_head};
}

}  // namespace levin::models
