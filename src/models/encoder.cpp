#include "levin/models/encoder.hpp"

#include "models/family.hpp"

namespace levin::models {

Example make_example(const SpecialIds& special, std::span<const std::int32_t> first,
                     std::optional<std::span<const std::int32_t>> second) {
  std::vector<std::int32_t> ids{special.cls};
  std::vector<std::int32_t> types;
  const auto add_part = [&](std::span<const std::int32_t> part, std::int32_t type) {
    ids.insert(ids.end(), part.begin(), part.end());
    ids.push_back(special.sep);
    types.resize(ids.size(), type);
  };
  add_part(first, 0);
  if (second) add_part(*second, 1);
  return make_example({.ids = std::move(ids), .types = std::move(types)});
}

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

Pooler::Pooler(const Scope& scope, const Config& config)
    : dense_(scope / "pooler" / "dense", config.width, config.width,
             {.init = Init::truncated_normal(config.initializer_range)}) {}

Tensor Pooler::operator()(const Batch& batch, const Tensor& states) const {
  return tanh(dense_(batch.first_tokens(states)));
}

}  // namespace levin::models
