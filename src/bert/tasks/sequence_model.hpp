#pragma once

#include "levin/bert/inference.hpp"
#include "levin/bert/model.hpp"

namespace levin::bert {

inline constexpr const char* kSequenceArchitecture = "BertForSequenceClassification";
inline constexpr const char* kHeadWeight = "classifier.weight";
inline constexpr const char* kHeadBias = "classifier.bias";

/// The usual size of a regression's targets. The head learns in these units, so that prices train as well as
/// scores do.
struct TargetScale {
  double mean = 0;
  double deviation = 1;

  /// Changes a head that gives values in these units into one that gives the values themselves.
  void fold_into(NamedArrays& weights) const;
  TargetScale inverse() const { return {-mean / deviation, 1 / deviation}; }
};

/// transformers' `BertForSequenceClassification`. With one output it is a regression.
class SequenceModel {
 public:
  SequenceModel(const Scope& root, const Config& config, int outputs, TargetScale scale = {});

  /// Needs the field "label": a class as `i32`, or a value as `f32`.
  Loss loss(Step& step, const Batch& batch) const;

  /// [examples, outputs]
  Tensor forward(Step& step, const Batch& batch) const;

 private:
  Loss regression_loss(Step& step, const Tensor& outputs, const Tensor& truths) const;

  Encoder encoder_;
  Pooler pooler_;
  Scope site_;
  double dropout_;
  Linear head_;
  TargetScale scale_;
};

struct EncodedText {
  Example example;
  bool truncated = false;
};

EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length);

/// A line for the user on how many texts `encode` truncated.
std::string truncation_note(std::int64_t truncated, int sequence_length);

}  // namespace levin::bert
