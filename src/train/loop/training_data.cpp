#include "train/loop/training_data.hpp"

#include <algorithm>
#include <utility>

namespace levin::train {

StreamReader& TrainingData::reader() {
  if (reader_) return *reader_;
  if (opening_reader_ && progress_.step == 0)
    return reader_.emplace(*std::exchange(opening_reader_, std::nullopt));
  const bool goes_on = progress_.stream && !progress_.completed;
  return reader_.emplace(*inputs_.stream, inputs_.options, progress_.step,
                         goes_on ? *progress_.stream : StreamPlace());
}

const std::vector<Example>& TrainingData::opening() {
  if (opening_) return *opening_;
  if (inputs_.train) return opening_.emplace(inputs_.train->stand_ins());
  return opening_.emplace(
      opening_reader_.emplace(*inputs_.stream, inputs_.options, 0, StreamPlace()).peek().examples);
}

PreparedBatch TrainingData::first_batch() {
  if (!inputs_.train) return run_.compiled_model().prepare(reader().peek().examples);
  const std::int64_t position = progress_.step % inputs_.total_steps;
  return Feed(run_.compiled_model(), *inputs_.train, position, position + 1).next();
}

std::vector<Example> TrainingData::largest_batch() {
  if (!inputs_.train) return reader().peek().examples;
  constexpr std::int64_t kExamplesToRead = 8192;
  const Batches& batches = *inputs_.train;
  const std::int64_t count = std::clamp<std::int64_t>(kExamplesToRead / batches.size_at(0), 1,
                                                      std::min<std::int64_t>(inputs_.total_steps, 64));
  std::vector<Example> largest;
  std::int64_t most = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t position = inputs_.total_steps / count * i;
    std::vector<Example> examples = batches.at(position, std::vector(batches.size_at(position), true));
    std::int64_t size = 0;
    for (const nn::ExampleSize& own : nn::inspect(examples).sizes) size += 1 + own.tokens;
    if (size <= most) continue;
    most = size;
    largest = std::move(examples);
  }
  return largest;
}

Feed TrainingData::feed() {
  if (inputs_.train) return Feed(run_.compiled_model(), *inputs_.train, progress_.step, inputs_.total_steps);
  reader();
  return {run_.compiled_model(), *std::exchange(reader_, std::nullopt)};
}

Feed TrainingData::trial_feed(std::int64_t steps) {
  if (inputs_.train) return Feed(run_.compiled_model(), *inputs_.train, 0, steps);
  reader_.reset();
  trial_options_ = inputs_.options;
  trial_options_.max_steps = steps;
  trial_options_.max_epochs = 0;
  return {run_.compiled_model(), StreamReader(*inputs_.stream, trial_options_, 0, {})};
}

std::int64_t TrainingData::epoch() const {
  if (!inputs_.train) return progress_.stream ? progress_.stream->epoch : 0;
  return std::max<std::int64_t>(progress_.step - 1, 0) / inputs_.train->per_epoch();
}

bool TrainingData::ends_epoch() const {
  if (!inputs_.train) return progress_.stream && progress_.stream->ends_epoch;
  return progress_.step % inputs_.train->per_epoch() == 0;
}

bool TrainingData::is_last_step() const {
  if (!inputs_.train) return progress_.stream && ends_run(inputs_.options, progress_.step, *progress_.stream);
  return progress_.step == inputs_.total_steps;
}

double TrainingData::epochs_done() const {
  if (!inputs_.train) return static_cast<double>(epoch() + (ends_epoch() ? 1 : 0));
  return static_cast<double>(progress_.step) / static_cast<double>(inputs_.train->per_epoch());
}

}  // namespace levin::train
