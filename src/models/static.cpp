// A bag of vectors for tokens and hashed bigrams, as in fastText (Joulin and others, 2017), under one hidden
// layer. tasks/inference/bag.cpp computes the same on the host.

#include "models/static.hpp"

#include <nlohmann/json.hpp>

#include "models/blocks.hpp"

namespace levin::models {
namespace {

Config read_config(const formats::JsonObject& file) {
  return static_config(file.get<int>("vocab_size"), file.get<int>("hidden_size"),
                       file.get<int>("num_bigrams"), file.get<int>("max_position_embeddings"));
}

void write_config(const Config& config, formats::Json& file) {
  file.update({{"vocab_size", config.vocabulary_size},
               {"hidden_size", config.width},
               {"num_bigrams", config.bigrams},
               {"max_position_embeddings", config.max_positions}});
}

// `bigram_row` for each token.
Tensor bigram_rows(const Tensor& ids, std::int32_t rows) {
  const Tensor low_bits = ids & (rows - 1);
  return (shift(low_bits, 1, 1) * kBigramFactor + low_bits) & (rows - 1);
}

EncoderLayers encoder(const Scope& scope, const Config& config) {
  const Embedding words(scope / "words", config.vocabulary_size, config.width, init_of(config));
  std::optional<Embedding> bigrams;
  if (config.bigrams > 0) bigrams.emplace(scope / "bigrams", config.bigrams, config.width, Init::zeros());
  const auto states = [=](const Step& /*step*/, const Batch& batch) {
    Tensor x = words(batch["input_ids"]);
    const char* const ids = config.words_are_renumbered ? kVocabularyIds : "input_ids";
    if (bigrams) x = x + (*bigrams)(bigram_rows(batch[ids], config.bigrams));
    return EncoderStates{x, x};
  };
  return {states, words.weight};
}

std::function<Tensor(const Tensor&)> hidden_layer(const Scope& root, const Config& config) {
  const Linear dense(root / kStaticHidden, config.width, config.width, {.init = init_of(config)});
  return [=](const Tensor& states) {
    const Tensor x = normalized(states, config);
    return x + relu(dense(x));
  };
}

SequencePooler pooler(const Scope& root, const Config& config) {
  return
      [hidden = hidden_layer(root, config)](const Step& /*step*/, const Batch& batch, const Tensor& states) {
        return hidden(batch.mean_over_tokens(states));
      };
}

}  // namespace

Config static_config(std::int32_t vocabulary_size, int width, int bigrams, int max_positions) {
  return {.vocabulary_size = vocabulary_size,
          .layers = 0,
          .width = width,
          .heads = 1,
          .inner_width = width,
          .max_positions = max_positions,
          .token_types = 1,
          .dropout = 0,
          .attention_dropout = 0,
          .layer_norm_epsilon = 1e-6,
          .model_type = kStaticType,
          .bigrams = bigrams};
}

Family static_family() {
  return {.model_type = kStaticType,
          .class_prefix = "LevinStatic",
          .names = {.encoder = "static",
                    .layers = "static",
                    .word_embeddings = kStaticWords,
                    .pooler = kStaticHidden,
                    .classifier = "classifier"},
          .read_config = read_config,
          .write_config = write_config,
          .encoder = encoder,
          .pooler = pooler,
          .token_transform = hidden_layer,
          .takes_types = false};
}

}  // namespace levin::models
