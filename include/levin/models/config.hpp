#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#pragma GCC visibility push(default)

namespace levin::models {

/// `gelu_tanh` is the approximation that transformers calls "gelu_new".
enum class Activation : std::uint8_t { gelu, gelu_tanh, relu, silu };

/// What only ModernBERT has.
struct ModernConfig {
  std::uint64_t local_layers = 0;  ///< Bit `i` is set if layer `i` attends within the window.
  int window = 64;                 ///< The farthest token that such a layer sees, on each side.
  double global_rotary_base = 160000;
  double local_rotary_base = 10000;
  std::optional<double> embedding_dropout;  ///< If it is not `Config::dropout`.
  bool norm_bias = false;
  bool attention_bias = false;
  bool feed_forward_bias = false;
  bool head_bias = false;  ///< Of the dense layer with which both heads start.
  bool word_bias = true;
  Activation head_activation = Activation::gelu;
  bool head_reads_mean = false;  ///< A classifier pools the mean of the states, not the first.

  friend bool operator==(const ModernConfig&, const ModernConfig&) = default;
};

/// The shape of an encoder. The defaults are BERT-base.
struct Config {
  std::int32_t vocabulary_size = 30522;
  int layers = 12;
  int width = 768;
  int heads = 12;
  int inner_width = 3072;
  int max_positions = 512;  ///< The most tokens in a sequence.
  int token_types = 2;
  double dropout = 0.1;
  double attention_dropout = 0.1;
  double layer_norm_epsilon = 1e-12;
  double initializer_range = 0.02;  ///< The standard deviation of new weights.

  /// The family, as `config.json` names it: "bert", "roberta", "xlm-roberta", "camembert", "distilbert",
  /// "mpnet", "electra", "modernbert" or "levin-static". Its text must outlive this.
  std::string_view model_type = "bert";

  Activation activation = Activation::gelu;
  std::optional<double> classifier_dropout;  ///< If it is not the family's usual rate.
  int embedding_width = 0;                   ///< ELECTRA's, if it is not `width`.
  int padding_id = 1;                        ///< RoBERTa's positions count from the number after it.
  ModernConfig modern;

  /// Whether the word embeddings are only those that a run uses, so that an id no longer says which token it
  /// is.
  bool words_are_renumbered = false;

  int bigrams = 0;  ///< The rows of a static model's table for pairs of tokens: none, or a power of two.

  /// `size` is "tiny", "mini", "small", "medium", "base" or "large".
  static Config of_size(std::string_view size, std::int32_t vocabulary_size = 30522);

  /// A ModernBERT with the layers and width of that size, and no more parameters.
  static Config modern_of_size(std::string_view size, std::int32_t vocabulary_size = 30522);

  /// Throws `InputError` unless a model can have this shape.
  void check() const;

  friend bool operator==(const Config&, const Config&) = default;
};

}  // namespace levin::models

#pragma GCC visibility pop
