// BERT (Devlin and others, 2018).

#include "models/post_norm.hpp"

namespace levin::models {
namespace {

SequencePooler pooler(const Scope& root, const Config& config) {
  const Linear dense(root / "bert" / "pooler" / "dense", config.width, config.width,
                     {.init = init_of(config)});
  return [dense](const Step& /*step*/, const Batch& batch, const Tensor& states) {
    return tanh(dense(batch.first_tokens(states)));
  };
}

WordHead word_head(const Scope& root, const Config& config) {
  const Scope scope = root / "cls" / "predictions";
  return post_norm_word_head(scope / "transform" / "dense", config.activation,
                             scope / "transform" / "LayerNorm", scope, config);
}

SequencePooler next_sentence_head(const Scope& root, const Config& config) {
  const SequencePooler pool = pooler(root, config);
  const Linear classes(root / "cls" / "seq_relationship", config.width, 2, {.init = init_of(config)});
  return [pool, classes](const Step& step, const Batch& batch, const Tensor& states) {
    return classes(pool(step, batch, states));
  };
}

}  // namespace

Family bert_family() {
  Family family = post_norm_family("bert", "Bert", "bert");
  family.names.pooler = "bert.pooler.dense";
  family.names.classifier = "classifier";
  family.names.word_bias = "cls.predictions.bias";
  family.names.word_decoder = "cls.predictions.decoder";
  family.pooler = pooler;
  family.word_head = word_head;
  family.next_sentence_head = next_sentence_head;
  return family;
}

}  // namespace levin::models
