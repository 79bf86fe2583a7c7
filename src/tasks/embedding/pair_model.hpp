#pragma once

#include "levin/models/encoder.hpp"
#include "tasks/embedding/pair_table.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {

/// A row's texts as one example, in which each is a sequence of its own.
EncodedText encode_pair(const TextPair& pair, const std::string& prompt, const Tokenizer& tokenizer,
                        int sequence_length);

/// An encoder whose vectors learn from such examples. Each loss is over the whole batch.
class PairModel {
 public:
  PairModel(const Scope& root, const models::Config& config, Pooling pooling);

  Loss loss(Step& step, const Batch& batch) const;

 private:
  /// [examples, texts, width], each of length 1.
  Tensor vectors(Step& step, const Batch& batch) const;

  models::Encoder encoder_;
  Pooling pooling_;
};

}  // namespace levin::tasks
