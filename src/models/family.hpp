#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "formats/json.hpp"
#include "levin/models/config.hpp"
#include "levin/models/encoder.hpp"

/// A family is an architecture, such as BERT: its config, the names of its tensors, and its layers. Each has
/// one file, and a line in families.cpp. Tasks and model folders reach it only through `Family`.
namespace levin::models {

struct EncoderLayers {
  std::function<EncoderStates(const Step&, const Batch&)> states;
  Tensor word_embeddings;  ///< [vocabulary, width]
};

/// The field of tokens that holds the input of the layer `index`. See `Family::starts_at_any_layer`.
inline std::string layer_input_field(int index) { return "input_of_layer_" + std::to_string(index); }

/// From the encoder's states to a row for each example.
using SequencePooler = std::function<Tensor(const Step& step, const Batch& batch, const Tensor& states)>;

/// The logits of words are `linear(transform(states), word_embeddings, bias)`.
struct WordHead {
  std::function<Tensor(const Tensor&)> transform;  ///< [targets, width] to the width of the embeddings
  Tensor bias;                                     ///< [vocabulary]
};

/// Paths, as transformers has them in a model with a head.
struct TensorNames {
  std::string encoder;          ///< The scope of all but the heads.
  std::string layers;           ///< The scope of the transformer layers.
  std::string word_embeddings;  ///< A tensor.
  std::string pooler;           ///< The scope of `Family::pooler`. A checkpoint may lack it.
  std::string classifier;       ///< The scope of a sequence classifier's last linear layer.
  std::string word_bias;        ///< A tensor.
  std::string word_decoder;     ///< The scope of the copies that some checkpoints have of those two tensors.

  /// The scopes of the last linear layers that give each token its tag, and its logits as an answer's ends.
  std::string token_classifier = "classifier";
  std::string span_classifier = "qa_outputs";
};

/// Fixed weights that make a stock sequence classifier read the mean of the states. See mean_head.hpp.
struct MeanHead {
  Config config;  ///< Of the model that has them.
  NamedArrays weights;

  /// The last linear layer then gets `mean_features / factor + shift`.
  float factor = 1;
  float shift = 0;
};

struct Family {
  std::string_view model_type;    ///< In `config.json`.
  std::string_view class_prefix;  ///< Of transformers' classes, such as "Bert".
  TensorNames names;

  /// Reading throws `InputError` for a setting that the layers do not follow. Writing adds to `file`.
  Config (*read_config)(const formats::JsonObject& file);
  void (*write_config)(const Config& config, formats::Json& file);

  /// Takes the scope `names.encoder`, or another of the caller's.
  EncoderLayers (*encoder)(const Scope& scope, const Config& config);

  /// What a sequence classifier's last linear layer reads: [examples, width].
  SequencePooler (*pooler)(const Scope& root, const Config& config);

  // A family may lack any of the rest.

  /// Today's name for a tensor of an older checkpoint, or of one without a head.
  std::string (*current_name)(std::string name, std::string_view encoder) = nullptr;

  WordHead (*word_head)(const Scope& root, const Config& config) = nullptr;

  /// What the heads on tokens do to the states before their last linear layer.
  std::function<Tensor(const Tensor&)> (*token_transform)(const Scope& root, const Config& config) = nullptr;

  /// Gives logits [examples, 2].
  SequencePooler (*next_sentence_head)(const Scope& root, const Config& config) = nullptr;

  MeanHead (*mean_head)(const Config& encoder) = nullptr;

  /// What those weights make of the mean, if it is not its layer norm.
  Tensor (*mean_features)(const Tensor& mean, const Config& config) = nullptr;

  /// Of a sequence classifier, if it is not the encoder's.
  std::optional<double> head_dropout;

  /// Whether its encoder, given a `layer_input_field`, leaves out all below that layer. Such an input is what
  /// an encoder with only the layers below it gives.
  bool starts_at_any_layer = false;

  /// Whether transformers' classes take token types.
  bool takes_types = true;

  /// Whether its config must give the ids of `[CLS]` and `[SEP]`, or else gets those of another vocabulary.
  bool names_special_tokens = false;

  /// What a stored tensor is called in `SavedModel::weights`.
  std::string name_in_model(const std::string& stored) const {
    return current_name == nullptr ? stored : current_name(stored, names.encoder);
  }

  /// Such as "BertForMaskedLM" for the head "MaskedLM".
  std::string architecture(std::string_view head) const {
    return std::string(class_prefix).append("For").append(head);
  }
};

/// These throw `InputError` for an unknown one. `model` is what the message calls the file's model.
const Family& family_of(const Config& config);
const Family& family_in(const formats::JsonObject& config_file, const std::string& model);

/// The rate before a sequence classifier's last linear layer.
inline double head_dropout_of(const Config& config) {
  return config.classifier_dropout.value_or(family_of(config).head_dropout.value_or(config.dropout));
}

}  // namespace levin::models
