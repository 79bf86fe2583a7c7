// BERT (Devlin and others, 2018).

#include "models/post_norm.hpp"

namespace levin::models {
namespace {

EncoderLayers encoder(const Scope& scope, const Config& config) { return post_norm_encoder(scope, config); }

SequencePooler pooler(const Scope& root, const Config& config) {
  const Pooler pool(root / "bert", config);
  return
      [pool](const Step& /*step*/, const Batch& batch, const Tensor& states) { return pool(batch, states); };
}

WordHead word_head(const Scope& root, const Config& config) {
  const Scope scope = root / "cls" / "predictions";
  return post_norm_word_head(scope / "transform" / "dense", config.activation,
                             scope / "transform" / "LayerNorm", scope, config);
}

ExampleHead next_sentence_head(const Scope& root, const Config& config) {
  const Pooler pool(root / "bert", config);
  const Linear classes(root / "cls" / "seq_relationship", config.width, 2, {.init = init_of(config)});
  return [pool, classes](const Batch& batch, const Tensor& states) { return classes(pool(batch, states)); };
}

MeanHead mean_head(const Config& config) {
  return post_norm_mean_head(config, "bert", {}, "bert.pooler.dense", PoolerKind::tanh);
}

}  // namespace

Family bert_family() {
  return {.model_type = "bert",
          .class_prefix = "Bert",
          .names = {.encoder = "bert",
                    .layers = "bert.encoder",
                    .word_embeddings = "bert.embeddings.word_embeddings.weight",
                    .pooler = "bert.pooler",
                    .classifier = "classifier",
                    .word_bias = "cls.predictions.bias",
                    .word_decoder = "cls.predictions.decoder"},
          .read_config = read_bert_config,
          .write_config = write_bert_config,
          .encoder = encoder,
          .pooler = pooler,
          .current_name = post_norm_name,
          .word_head = word_head,
          .next_sentence_head = next_sentence_head,
          .mean_head = mean_head};
}

}  // namespace levin::models
