#pragma once

#include <functional>

#include "levin/layers.hpp"
#include "levin/models/config.hpp"
#include "levin/tokenizer.hpp"

#pragma GCC visibility push(default)

/// Encoders, written on the public API like any other model. Parameters have Hugging Face's names.
namespace levin::models {

/// The token fields "input_ids" and "token_type_ids", from `Tokenizer::model_input`.
Example make_example(const ModelInput& input);

/// Where an encoder's parameters are in a model of its family, such as `root / "bert"`.
Scope encoder_scope(const Scope& root, const Config& config);

/// Each token's state, as [rows, length, width].
struct EncoderStates {
  Tensor last;
  Tensor middle;  ///< After half of the layers, rounded down.
};

/// The embeddings and the transformer layers, of the family that `config` names: tokens in, states out.
class Encoder {
 public:
  Encoder(const Scope& scope, const Config& config);

  /// The last layer's state of each token, as [rows, length, width].
  Tensor operator()(const Step& step, const Batch& batch) const { return states(step, batch).last; }
  EncoderStates states(const Step& step, const Batch& batch) const { return states_(step, batch); }

  /// [vocabulary, width]
  const Tensor& word_embeddings() const { return word_embeddings_; }

 private:
  std::function<EncoderStates(const Step&, const Batch&)> states_;
  Tensor word_embeddings_;
};

}  // namespace levin::models

#pragma GCC visibility pop
