#pragma once

#include "levin/tasks/inference.hpp"
#include "models/family.hpp"

namespace levin::tasks {

/// The usual size of a regression's targets. The head learns in these units, so that prices train as well as
/// scores do.
struct TargetScale {
  double mean = 0;
  double deviation = 1;

  /// Changes a head that gives values in these units into one that gives the values themselves.
  void fold_into(models::SavedModel& model) const;
  TargetScale inverse() const { return {-mean / deviation, 1 / deviation}; }
};

/// The field "label" of an example: a class as `i32`, or a value as `f32`.
Array label_array(double target, bool regression);

/// An encoder with a linear head. With one output it is a regression. With `Pooling::cls` it is transformers'
/// `AutoModelForSequenceClassification`, and with `Pooling::mean` the head reads the layer-normed mean of the
/// states.
class SequenceModel {
 public:
  SequenceModel(const Scope& root, const models::Config& config, int outputs, TargetScale scale = {},
                Pooling pooling = Pooling::cls, std::optional<double> head_dropout = {});

  /// A stock classifier, with its weights.
  static SequenceModel load(const models::SavedModel& saved, std::size_t outputs);

  /// Needs the field "label".
  Loss loss(Step& step, const Batch& batch) const;

  /// [examples, outputs]
  Tensor forward(Step& step, const Batch& batch) const;

  /// What the head reads: [examples, width]. Of an example that joins several windows, it is their mean. The
  /// head is linear, so its outputs are then the mean of the windows' too.
  Tensor features(Step& step, const Batch& batch) const;

  /// [examples, outputs + 2 * width]: the outputs, the features, and the normed mean of the middle states.
  Tensor outputs_with_features(Step& step, const Batch& batch) const;

  /// The features [windows, width] of a batch whose examples are single windows, from the encoder's `states`.
  Tensor pooled(Step& step, const Batch& windows, const Tensor& states) const;
  const Linear& head() const { return head_; }

 private:
  Loss regression_loss(Step& step, const Tensor& outputs, const Tensor& truths) const;

  models::Encoder encoder_;
  models::SequencePooler pooler_;  // Empty for the mean.
  Scope site_;
  models::Config config_;
  Linear head_;
  TargetScale scale_;
  double head_dropout_;
};

/// From `logits` and `truths` [examples, labels], the sum over the labels.
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& truths);

/// Takes a sequence classifier's head off the model, if it has one. Gives the pooling for a new one.
Pooling replace_head(models::SavedModel& model, bool may_read_mean);

}  // namespace levin::tasks
