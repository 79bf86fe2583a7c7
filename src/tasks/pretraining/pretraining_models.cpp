#include "levin/tasks/pretraining_models.hpp"

#include "core/fail.hpp"
#include "models/family.hpp"

namespace levin::tasks {

MaskedWordModel::MaskedWordModel(const Scope& root, const models::Config& config)
    : encoder_(encoder_scope(root, config), config) {
  const auto build = family_of(config).word_head;
  if (build == nullptr) refuse("a {} model has no masked-word head", config.model_type);
  models::WordHead head = build(root, config);
  transform_ = std::move(head.transform);
  bias_ = std::move(head.bias);
}

Tensor MaskedWordModel::logits(const Batch& batch, const Tensor& states) const {
  return linear(transform_(batch.at_targets(states)), encoder_.word_embeddings(), bias_);
}

Loss MaskedWordModel::loss(Step& step, const Batch& batch, const Tensor& states) const {
  const Tensor labels = batch["labels"];
  const auto [losses, predictions] =
      linear_cross_entropy(transform_(batch.at_targets(states)), encoder_.word_embeddings(), bias_, labels);
  Loss loss = mean(losses);
  step.log("mlm_loss", loss);
  step.log("mlm_accuracy", mean(equal(predictions, labels)));
  return loss;
}

PretrainingModel::PretrainingModel(const Scope& root, const models::Config& config) : words_(root, config) {
  if (const auto build = family_of(config).next_sentence_head) next_sentence_ = build(root, config);
}

Loss PretrainingModel::loss(Step& step, const Batch& batch) const {
  const Tensor states = words_.encoder_(step, batch);
  Loss word_loss = words_.loss(step, batch, states);
  if (!next_sentence_ || !batch.has("next_sentence_label")) return word_loss;

  const Tensor labels = batch["next_sentence_label"];
  const Tensor is_pair = labels >= 0;
  const Tensor logits = next_sentence_(step, batch, states);
  const Loss sentence_loss = mean(cross_entropy(logits, labels), is_pair);
  step.log("nsp_loss", sentence_loss);
  step.log("nsp_accuracy", mean(equal(argmax(logits), labels), is_pair));
  return word_loss + sentence_loss;
}

std::vector<Tensor> PretrainingModel::forward(Step& step, const Batch& batch) const {
  const Tensor states = words_.encoder_(step, batch);
  if (!next_sentence_) return {words_.logits(batch, states)};
  return {words_.logits(batch, states), next_sentence_(step, batch, states)};
}

}  // namespace levin::tasks
