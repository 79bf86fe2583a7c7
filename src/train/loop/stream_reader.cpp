#include "train/loop/stream_reader.hpp"

#include <algorithm>
#include <utility>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "nn/example_hash.hpp"

namespace levin::train {

bool ends_run(const TrainerOptions& options, std::int64_t steps, const StreamPlace& place) {
  if (options.max_steps > 0 && steps >= options.max_steps) return true;
  const std::int64_t epochs =
      options.max_steps > 0 ? options.max_epochs : std::max<std::int64_t>(options.max_epochs, 1);
  return place.ends_epoch && place.epoch + 1 == epochs;
}

StreamReader::StreamReader(ExampleStream& stream, const TrainerOptions& options, std::int64_t steps,
                           const StreamPlace& place)
    : stream_(&stream), options_(&options), steps_(steps), place_(place) {}

void StreamReader::fill(std::int64_t count) {
  const std::int64_t limit = options_->limit_train_batches * options_->batch_size;
  while (!is_drained_ && std::ssize(ahead_) < count) {
    const bool is_at_limit = limit > 0 && place_.examples + std::ssize(ahead_) >= limit;
    std::optional<Example> example = is_at_limit ? std::nullopt : stream_->next();
    is_drained_ = !example;
    if (example) ahead_.push_back(std::move(*example));
  }
}

void StreamReader::add_to_hash(std::span<const Example> examples) {
  const bool is_unbroken = place_.epoch == 0 && place_.hashed == place_.examples;
  if (!is_unbroken || options_->output.empty() || stream_->fingerprint() != 0) return;
  place_.hashed += std::ssize(examples);
  place_.hash =
      to_hex(checksum(place_.hash + to_hex(nn::hash_of(examples)) + (place_.ends_epoch ? "." : "")));
}

const StreamReader::Read& StreamReader::peek() {
  if (peeked_) return *peeked_;
  if (place_.ends_epoch) place_ = {.epoch = place_.epoch + 1, .hashed = place_.hashed, .hash = place_.hash};
  if (!std::exchange(is_open_, true) || place_.examples == 0) {
    stream_->restart({.seed = options_->seed, .epoch = place_.epoch});
    if (place_.examples > 0) stream_->skip(place_.examples);
    ahead_.clear();
    is_drained_ = false;
  }
  const std::int64_t least_next = options_->drop_last ? options_->batch_size : 1;
  fill(options_->batch_size + least_next);
  if (ahead_.empty())
    refuse("the stream of training data has no examples after {} of its pass {}", place_.examples,
           place_.epoch + 1);
  const auto end = ahead_.begin() + std::min(options_->batch_size, std::ssize(ahead_));
  std::vector<Example> examples(std::make_move_iterator(ahead_.begin()), std::make_move_iterator(end));
  ahead_.erase(ahead_.begin(), end);
  place_.ends_epoch = std::ssize(ahead_) < least_next;
  add_to_hash(examples);
  place_.examples += std::ssize(examples);
  return peeked_.emplace(Read{std::move(examples), place_});
}

StreamReader::Read StreamReader::next() {
  if (has_given_last_) return {};
  peek();
  has_given_last_ = ends_run(*options_, ++steps_, place_);
  return *std::exchange(peeked_, std::nullopt);
}

bool is_same_stream(ExampleStream& stream, const TrainerOptions& options, const StreamPlace& stored) {
  StreamReader reader(stream, options, 0, {});
  StreamPlace place;
  while (place.examples < stored.hashed && !place.ends_epoch) {
    const StreamReader::Read read = reader.next();
    if (read.examples.empty()) break;
    place = read.place;
  }
  return place.hash == stored.hash;
}

}  // namespace levin::train
