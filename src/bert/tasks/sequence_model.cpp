#include "bert/tasks/sequence_model.hpp"

#include <algorithm>

#include "bert/tasks/metrics.hpp"
#include "core/fail.hpp"

namespace levin::bert {

void TargetScale::fold_into(NamedArrays& weights) const {
  for (float& weight : weights.at(kHeadWeight).mutable_values<float>())
    weight = static_cast<float>(weight * deviation);
  for (float& bias : weights.at(kHeadBias).mutable_values<float>())
    bias = static_cast<float>(bias * deviation + mean);
}

SequenceModel::SequenceModel(const Scope& root, const Config& config, int outputs, TargetScale scale)
    : encoder_(root / "bert", config),
      pooler_(root / "bert", config),
      site_(root / "dropout"),
      dropout_(config.dropout),
      head_(root / "classifier", config.width, outputs,
            {.init = Init::truncated_normal(config.initializer_range)}),
      scale_(scale) {}

Tensor SequenceModel::forward(Step& step, const Batch& batch) const {
  return head_(dropout(step, site_, pooler_(batch, encoder_(step, batch)), dropout_));
}

Loss SequenceModel::loss(Step& step, const Batch& batch) const {
  const Tensor outputs = forward(step, batch);
  const Tensor truths = batch["label"];
  if (outputs.dim(1) == 1) return regression_loss(step, sum(outputs, 1), truths);
  step.track("classes", Confusion(static_cast<int>(outputs.dim(1))), {truths, argmax(outputs)});
  return mean(cross_entropy(outputs, truths));
}

Loss SequenceModel::regression_loss(Step& step, const Tensor& outputs, const Tensor& truths) const {
  const Tensor values = outputs * scale_.deviation + scale_.mean;
  step.track("values", Correlation(), {truths, values});
  // The loss reads in the targets' own units, as `evaluate` gives it. Its gradient is that of the scaled one.
  const Tensor scaled = square(outputs - (truths - scale_.mean) / scale_.deviation);
  return mean(stop_gradient(square(values - truths)) + (scaled - stop_gradient(scaled)));
}

EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length) {
  std::vector<std::int32_t> first = tokenizer.encode(text.first);
  std::vector<std::int32_t> second = tokenizer.encode(text.second.value_or(""));
  const std::size_t room = sequence_length - (text.second ? 3 : 2);
  const bool truncated = first.size() + second.size() > room;

  auto& shorter = first.size() > second.size() ? second : first;
  auto& longer = first.size() > second.size() ? first : second;
  shorter.resize(std::min(shorter.size(), room / 2));
  longer.resize(std::min(longer.size(), room - shorter.size()));
  const SpecialIds& special = tokenizer.special();
  return {text.second ? make_example(special, first, second) : make_example(special, first), truncated};
}

std::string truncation_note(std::int64_t truncated, int sequence_length) {
  return fmt::format("Rows truncated to {} tokens (--seq-length): {}", sequence_length, truncated);
}

}  // namespace levin::bert
