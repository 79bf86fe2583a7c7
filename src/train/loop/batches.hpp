#pragma once

#include <cstdint>
#include <vector>

#include "levin/trainer.hpp"

namespace levin::train {

/// A dataset as an endless run of batches. Each is a function of the seed and its position alone, so a resume
/// needs only the step, and any process can work out any batch.
class Batches {
 public:
  static Batches for_training(const Dataset& data, const TrainerOptions& options);
  static Batches for_evaluation(const Dataset& data, const TrainerOptions& options);

  const Dataset& data() const { return *data_; }
  std::int64_t per_epoch() const { return per_epoch_; }
  std::int64_t examples_per_epoch() const;

  /// Positions run on from one epoch into the next.
  std::int64_t size_at(std::int64_t position) const;

  /// The dataset's first example, as often as a batch has examples. That is enough to trace a model.
  std::vector<Example> stand_ins() const;

  /// The examples that are not `wanted` are not read, and stay empty.
  std::vector<Example> at(std::int64_t position, const std::vector<bool>& wanted) const;

 private:
  struct Rule {
    std::int64_t batch_size = 1;
    std::int64_t limit = 0;
    bool shuffle = false;
    bool drop_last = false;
    std::uint64_t seed = 0;
  };

  Batches(const Dataset& data, const Rule& rule);

  const Dataset* data_;
  Rule rule_;
  std::int64_t size_;
  std::int64_t per_epoch_;
};

}  // namespace levin::train
