#pragma once

#include <functional>
#include <string>

#include "models/blocks.hpp"

/// BERT's encoder, with learnt positions and a layer norm after each residual. Most families are this one
/// under other names.
namespace levin::models {

/// Paths below a layer's scope.
struct LayerNames {
  std::string attention = "attention.self";  ///< The scope of the next three.
  std::string query = "query";
  std::string key = "key";
  std::string value = "value";
  std::string attention_output = "attention.output.dense";
  std::string attention_norm = "attention.output.LayerNorm";
  std::string inner = "intermediate.dense";
  std::string output = "output.dense";
  std::string output_norm = "output.LayerNorm";
};

struct PostNormLayout {
  std::string layers = "encoder.layer";  ///< Below the encoder's scope.
  LayerNames names;
  bool has_types = true;
  bool drops_attention_output = true;
  int first_position = 0;                  ///< The rows of the position table before it are not used.
  std::function<Tensor()> attention_bias;  ///< For all layers, as `AttentionOptions::bias`.
};

/// BERT's config and encoder, in the scope `encoder`, with the heads that RoBERTa and MPNet share. A family
/// starts from this, and sets what it has of its own.
Family post_norm_family(std::string_view model_type, std::string_view class_prefix,
                        const std::string& encoder);

EncoderLayers post_norm_encoder(const Scope& scope, const Config& config, const PostNormLayout& layout);

/// A dense layer, an activation and a layer norm, which give a state the width of the word embeddings.
WordHead post_norm_word_head(const Scope& dense, Activation activation, const Scope& norm,
                             const Scope& bias_owner, const Config& config);

/// Dropout, a dense layer "classifier.dense" and `activation`, on the first token's state.
SequencePooler classifier_pooler(const Scope& root, const Config& config,
                                 Tensor (*activation)(const Tensor&));

/// The fields of BERT's `config.json`.
Config read_bert_config(const formats::JsonObject& file);
void write_bert_config(const Config& config, formats::Json& file);

/// What follows the dense layer of a family's pooler.
enum class PoolerKind : std::uint8_t { tanh, rectifier };

/// One more layer, which puts the normalized mean at the first token, and a pooler that passes it on.
MeanHead post_norm_mean_head(const Config& config, const PostNormLayout& layout, PoolerKind kind);

/// What such a pooler makes of the mean, if its `activation` is a rectifier.
Tensor rectified_mean(const Tensor& mean, const Config& config, Activation activation);

}  // namespace levin::models
