#pragma once

#include <functional>
#include <vector>

#include "levin/models/encoder.hpp"

#pragma GCC visibility push(default)

namespace levin::tasks {

/// The encoder with the head that predicts masked words, whose weights are the word embeddings.
class MaskedWordModel {
 public:
  MaskedWordModel(const Scope& root, const models::Config& config);

  /// Needs the target field "labels". It logs "mlm_loss" and "mlm_accuracy".
  Loss loss(Step& step, const Batch& batch) const { return loss(step, batch, encoder_(step, batch)); }

  /// Logits [targets, vocabulary].
  Tensor forward(Step& step, const Batch& batch) const { return logits(batch, encoder_(step, batch)); }

 private:
  friend class PretrainingModel;

  Loss loss(Step& step, const Batch& batch, const Tensor& states) const;
  Tensor logits(const Batch& batch, const Tensor& states) const;

  models::Encoder encoder_;
  std::function<Tensor(const Tensor&)> transform_;
  Tensor bias_;
};

/// The same with the next-sentence head too, if the family has one: such as `BertForPreTraining`.
class PretrainingModel {
 public:
  PretrainingModel(const Scope& root, const models::Config& config);

  /// The masked-word loss, plus the next-sentence loss if the batch has the field "next_sentence_label", in
  /// which -1 marks an example that is no pair. It logs "nsp_loss" and "nsp_accuracy" as well.
  Loss loss(Step& step, const Batch& batch) const;

  /// Word logits [targets, vocabulary] and next-sentence logits [examples, 2].
  std::vector<Tensor> forward(Step& step, const Batch& batch) const;

 private:
  MaskedWordModel words_;
  std::function<Tensor(const Step&, const Batch&, const Tensor&)> next_sentence_;
};

}  // namespace levin::tasks

#pragma GCC visibility pop
