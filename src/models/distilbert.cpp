// DistilBERT (Sanh and others, 2019): BERT without token types, and with its own names for everything.

#include <nlohmann/json.hpp>

#include "models/post_norm.hpp"

namespace levin::models {
namespace {

constexpr double kHeadDropout = 0.2;

Config read_config(const formats::JsonObject& file) {
  const Config base;
  Config config{.vocabulary_size = file.get<int>("vocab_size"),
                .layers = file.get<int>("n_layers"),
                .width = file.get<int>("dim"),
                .heads = file.get<int>("n_heads"),
                .inner_width = file.get<int>("hidden_dim"),
                .max_positions = file.get("max_position_embeddings", base.max_positions),
                .token_types = 1,
                .dropout = file.get("dropout", base.dropout),
                .attention_dropout = file.get("attention_dropout", base.attention_dropout),
                .initializer_range = file.get("initializer_range", base.initializer_range),
                .activation = read_activation(file, "activation")};
  read_head_dropout(file, "seq_classif_dropout", kHeadDropout, config);
  return config;
}

void write_config(const Config& config, formats::Json& file) {
  file.update({{"vocab_size", config.vocabulary_size},
               {"n_layers", config.layers},
               {"dim", config.width},
               {"n_heads", config.heads},
               {"hidden_dim", config.inner_width},
               {"max_position_embeddings", config.max_positions},
               {"activation", name_of(config.activation)},
               {"dropout", config.dropout},
               {"attention_dropout", config.attention_dropout},
               {"seq_classif_dropout", head_dropout_of(config)},
               {"initializer_range", config.initializer_range}});
}

PostNormLayout layout() {
  return {.layers = "transformer.layer",
          .names = {.attention = "attention",
                    .query = "q_lin",
                    .key = "k_lin",
                    .value = "v_lin",
                    .attention_output = "attention.out_lin",
                    .attention_norm = "sa_layer_norm",
                    .inner = "ffn.lin1",
                    .output = "ffn.lin2",
                    .output_norm = "output_layer_norm"},
          .has_types = false,
          .drops_attention_output = false};
}

EncoderLayers encoder(const Scope& scope, const Config& config) {
  return post_norm_encoder(scope, config, layout());
}

SequencePooler pooler(const Scope& root, const Config& config) {
  const Linear dense(root / "pre_classifier", config.width, config.width, {.init = init_of(config)});
  return [dense](const Step& /*step*/, const Batch& batch, const Tensor& states) {
    return relu(dense(batch.first_tokens(states)));
  };
}

WordHead word_head(const Scope& root, const Config& config) {
  return post_norm_word_head(root / "vocab_transform", config.activation, root / "vocab_layer_norm",
                             root / "vocab_projector", config);
}

MeanHead mean_head(const Config& config) {
  return post_norm_mean_head(config, layout(), PoolerKind::rectifier);
}

Tensor mean_features(const Tensor& mean, const Config& config) {
  return rectified_mean(mean, config, Activation::relu);
}

}  // namespace

Family distilbert_family() {
  Family family = post_norm_family("distilbert", "DistilBert", "distilbert");
  family.names.layers = "distilbert.transformer";
  family.names.pooler = "pre_classifier";
  family.names.classifier = "classifier";
  family.names.word_bias = "vocab_projector.bias";
  family.names.word_decoder = "vocab_projector";
  family.read_config = read_config;
  family.write_config = write_config;
  family.encoder = encoder;
  family.pooler = pooler;
  family.word_head = word_head;
  family.mean_head = mean_head;
  family.mean_features = mean_features;
  family.head_dropout = kHeadDropout;
  family.takes_types = false;
  return family;
}

}  // namespace levin::models
