#include "levin/models/encoder.hpp"

#include "models/family.hpp"

namespace levin::models {

Example make_example(const ModelInput& input) {
  return {.tokens = {{"input_ids", input.ids}, {"token_type_ids", input.types}}};
}

Scope encoder_scope(const Scope& root, const Config& config) {
  return root / family_of(config).names.encoder;
}

Encoder::Encoder(const Scope& scope, const Config& config) {
  config.check();
  EncoderLayers layers = family_of(config).encoder(scope, config);
  states_ = std::move(layers.states);
  word_embeddings_ = std::move(layers.word_embeddings);
}

}  // namespace levin::models
