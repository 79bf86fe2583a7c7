#include "train/loop/batches.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/random.hpp"

namespace levin::train {

Batches::Batches(const Dataset& data, const Rule& rule) : data_(&data), rule_(rule), size_(data.size()) {
  rule_.batch_size = std::clamp<std::int64_t>(size_, 1, rule.batch_size);
  per_epoch_ = rule_.drop_last ? size_ / rule_.batch_size : divide_up(size_, rule_.batch_size);
  if (rule_.limit > 0) per_epoch_ = std::min(per_epoch_, rule_.limit);
}

Batches Batches::for_training(const Dataset& data, const TrainerOptions& options) {
  return {data,
          {.batch_size = options.batch_size,
           .limit = options.limit_train_batches,
           .shuffle = options.shuffle,
           .drop_last = options.drop_last,
           .seed = options.seed}};
}

Batches Batches::for_evaluation(const Dataset& data, const TrainerOptions& options) {
  return {
      data,
      {.batch_size = options.evaluation_batch_size > 0 ? options.evaluation_batch_size : options.batch_size,
       .limit = options.limit_evaluation_batches,
       .seed = options.seed}};
}

std::int64_t Batches::examples_per_epoch() const { return std::min(size_, per_epoch_ * rule_.batch_size); }

std::int64_t Batches::size_at(std::int64_t position) const {
  return std::min(rule_.batch_size, size_ - position % per_epoch_ * rule_.batch_size);
}

std::vector<Example> Batches::stand_ins() const {
  return size_ > 0 ? std::vector(size_at(0), data_->get(0, {.seed = rule_.seed})) : std::vector<Example>();
}

std::vector<Example> Batches::at(std::int64_t position, const std::vector<bool>& wanted) const {
  const Pass pass{.seed = rule_.seed, .epoch = position / per_epoch_};
  const std::uint64_t order = random::draw64(pass.seed ^ random::hash_name("order"), pass.epoch);
  const std::int64_t first = position % per_epoch_ * rule_.batch_size;

  std::vector<Example> examples(size_at(position));
  for (std::int64_t i = 0; i < std::ssize(examples); ++i) {
    if (wanted[i])
      examples[i] =
          data_->get(rule_.shuffle ? random::shuffled_index(order, first + i, size_) : first + i, pass);
  }
  return examples;
}

}  // namespace levin::train
