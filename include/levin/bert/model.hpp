#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "levin/bert/config.hpp"
#include "levin/layers.hpp"
#include "levin/tokenizer.hpp"

#pragma GCC visibility push(default)

/// BERT, written on the public API like any other model. Parameters have Hugging Face's names.
namespace levin::bert {

/// The model's input for `[CLS] first [SEP]` or `[CLS] first [SEP] second [SEP]`: the token fields
/// "input_ids" and "token_type_ids".
Example make_example(const SpecialIds& special, std::span<const std::int32_t> first,
                     std::optional<std::span<const std::int32_t>> second = std::nullopt);

/// The embeddings and the transformer layers. Its usual scope is `root / "bert"`.
class Encoder {
 public:
  Encoder(const Scope& scope, const Config& config);

  /// The last layer's state of each token, as [rows, length, width].
  Tensor operator()(const Step& step, const Batch& batch) const;

  /// [vocabulary, width]
  const Tensor& word_embeddings() const { return words_.weight; }

 private:
  // Ends each half of a layer: projects its result, adds its input, and normalizes.
  struct Residual {
    Residual(const Scope& scope, int inputs, const Config& config);
    Tensor operator()(const Step& step, const Tensor& result, const Tensor& input) const;

    Scope site;
    double rate;
    Linear dense;
    LayerNorm norm;
  };

  struct Layer {
    Layer(const Scope& scope, const Config& config);
    Tensor operator()(const Step& step, const Tensor& x, const Tensor& segments) const;

    SelfAttention attention;
    Residual attention_output;
    Linear intermediate;
    Residual output;
  };

  Scope site_;
  Config config_;
  Embedding words_;
  Embedding positions_;
  Embedding types_;
  LayerNorm norm_;
  std::vector<Layer> layers_;
};

/// Sums up each example from the state of its `[CLS]`. It takes the encoder's scope.
class Pooler {
 public:
  Pooler(const Scope& scope, const Config& config);

  /// From the encoder's states to [examples, width].
  Tensor operator()(const Batch& batch, const Tensor& states) const;

 private:
  Linear dense_;
};

/// The encoder with the head that predicts masked words, whose weights are the word embeddings.
class MaskedWordModel {
 public:
  MaskedWordModel(const Scope& root, const Config& config);

  /// Needs the target field "labels". It logs "mlm_loss" and "mlm_accuracy".
  Loss loss(Step& step, const Batch& batch) const { return loss(step, batch, encoder_(step, batch)); }

  /// Logits [targets, vocabulary].
  Tensor forward(Step& step, const Batch& batch) const { return logits(batch, encoder_(step, batch)); }

 private:
  friend class PretrainingModel;

  Loss loss(Step& step, const Batch& batch, const Tensor& states) const;
  Tensor logits(const Batch& batch, const Tensor& states) const;
  Tensor transform(const Batch& batch, const Tensor& states) const;

  Encoder encoder_;
  Linear dense_;
  LayerNorm norm_;
  Tensor bias_;
};

/// The same with the next-sentence head too: transformers' `BertForPreTraining`.
class PretrainingModel {
 public:
  PretrainingModel(const Scope& root, const Config& config);

  /// The masked-word loss, plus the next-sentence loss if the batch has the field "next_sentence_label", in
  /// which -1 marks an example that is no pair. It logs "nsp_loss" and "nsp_accuracy" as well.
  Loss loss(Step& step, const Batch& batch) const;

  /// Word logits [targets, vocabulary] and next-sentence logits [examples, 2].
  std::vector<Tensor> forward(Step& step, const Batch& batch) const;

 private:
  MaskedWordModel words_;
  Pooler pooler_;
  Linear next_sentence_;
};

}  // namespace levin::bert

#pragma GCC visibility pop
