#include "tasks/heads/sequence_model.hpp"

#include "models/blocks.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "tasks/heads/metrics.hpp"
#include "tasks/heads/sequence_examples.hpp"

namespace levin::tasks {
namespace {

// `of_windows` gives a row for each example of a batch whose examples are single windows.
Tensor mean_over_windows(const Batch& batch, const std::function<Tensor(const Batch&)>& of_windows) {
  if (!batch.has(kWindowStarts)) return of_windows(batch);
  const Batch windows = batch.split(batch[kWindowStarts]);
  // Each window's first token carries its row to its example. An empty window has no such token.
  const Tensor is_first =
      expand_dims(cast(equal(windows.positions(), 0), DType::f32), 2);  // [rows, length, 1]
  const Tensor carried = windows.to_tokens(of_windows(windows)) * is_first;
  const Tensor sums = batch.sum_over_tokens(carried);
  return sums / maximum(batch.sum_over_tokens(is_first), 1.0);
}

}  // namespace

void TargetScale::fold_into(models::SavedModel& model) const {
  for (float& weight : classifier_weight(model).mutable_values<float>())
    weight = static_cast<float>(weight * deviation);
  for (float& bias : classifier_bias(model).mutable_values<float>())
    bias = static_cast<float>(bias * deviation + mean);
}

Array label_array(double target, bool regression) {
  return regression ? Array(static_cast<float>(target)) : Array(static_cast<std::int32_t>(target));
}

SequenceModel::SequenceModel(const Scope& root, const models::Config& config, int outputs, TargetScale scale,
                             Pooling pooling, std::optional<double> head_dropout)
    : encoder_(encoder_scope(root, config), config),
      pooler_(pooling == Pooling::cls ? family_of(config).pooler(root, config) : nullptr),
      site_(root / "dropout"),
      config_(config),
      head_(root / family_of(config).names.classifier, config.width, outputs,
            {.init = Init::truncated_normal(config.initializer_range)}),
      scale_(scale),
      head_dropout_(head_dropout.value_or(head_dropout_of(config))) {}

SequenceModel SequenceModel::load(const models::SavedModel& saved, std::size_t outputs) {
  Parameters parameters;
  SequenceModel model(parameters.root(), saved.config, static_cast<int>(outputs));
  load_whole_model(saved, parameters);
  return model;
}

Tensor SequenceModel::features(Step& step, const Batch& batch) const {
  return mean_over_windows(
      batch, [&](const Batch& windows) { return pooled(step, windows, encoder_(step, windows)); });
}

Tensor SequenceModel::outputs_with_features(Step& step, const Batch& batch) const {
  const Tensor both = mean_over_windows(batch, [&](const Batch& windows) {
    const models::EncoderStates states = encoder_.states(step, windows);
    return concatenate({cast(pooled(step, windows, states.last), DType::f32),
                        models::normalized(windows.mean_over_tokens(states.middle), config_)},
                       1);
  });
  return concatenate({cast(head_(slice(both, 1, 0, config_.width)), DType::f32), both}, 1);
}

Tensor SequenceModel::pooled(Step& step, const Batch& windows, const Tensor& states) const {
  if (pooler_) return pooler_(step, windows, states);
  const auto of_mean = family_of(config_).mean_features;
  return (of_mean != nullptr ? of_mean : models::normalized)(windows.mean_over_tokens(states), config_);
}

Tensor SequenceModel::forward(Step& step, const Batch& batch) const {
  return head_(dropout(step, site_, features(step, batch), head_dropout_));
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

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& truths) {
  const Tensor zeros = full({logits.dim(0), logits.dim(1), 1}, 0);
  const Tensor softplus = logsumexp(concatenate({zeros, expand_dims(logits, 2)}, 2), 2);
  return sum(softplus - logits * truths, 1);
}

Pooling replace_head(models::SavedModel& model, bool may_read_mean) {
  const models::Family& family = family_of(model.config);
  take_scope(model, family.names.classifier);
  if (!may_read_mean || family.mean_head == nullptr) return Pooling::cls;
  take_scope(model, family.names.pooler);
  return Pooling::mean;
}

}  // namespace levin::tasks
