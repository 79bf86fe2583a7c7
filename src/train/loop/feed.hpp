#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <utility>
#include <variant>
#include <vector>

#include "train/loop/batches.hpp"
#include "train/loop/prefetch.hpp"
#include "train/loop/stream_reader.hpp"
#include "train/step/compiled_model.hpp"

namespace levin::train {

/// Batches that are made ready ahead of their use. Workers must agree on a batch's shapes before they pack
/// it, and can do so only on the caller's thread. So among workers, only the reading is done ahead.
class Feed {
 public:
  /// Those at [first, end).
  Feed(const CompiledModel& compiled_model, const Batches& batches, std::int64_t first, std::int64_t end)
      : Feed(compiled_model, first, end, [&compiled_model, batches](std::int64_t position) {
          return StreamReader::Read{
              batches.at(position, compiled_model.own_examples(batches.size_at(position)))};
        }) {}

  /// All that `reader` gives.
  Feed(const CompiledModel& compiled_model, StreamReader reader)
      : Feed(compiled_model, 0, std::numeric_limits<std::int64_t>::max(),
             [reader = std::move(reader)](std::int64_t /*position*/) mutable { return reader.next(); }) {}

  PreparedBatch next() {
    Item item = ahead_.next();
    place_ = item.place;
    const auto* examples = std::get_if<std::vector<Example>>(&item.batch);
    return examples != nullptr ? compiled_model_.prepare(*examples)
                               : std::get<PreparedBatch>(std::move(item.batch));
  }

  /// Of a stream, after the batch that `next` gave last.
  const StreamPlace& place() const { return place_; }

 private:
  struct Item {
    std::variant<std::vector<Example>, PreparedBatch> batch;
    StreamPlace place;
  };

  Feed(const CompiledModel& compiled_model, std::int64_t first, std::int64_t end,
       std::function<StreamReader::Read(std::int64_t)> read)
      : compiled_model_(compiled_model),
        ahead_(first, end, [&compiled_model, read = std::move(read)](std::int64_t position) -> Item {
          auto [examples, place] = read(position);
          if (compiled_model.traits().hosts > 1 || examples.empty()) return {std::move(examples), place};
          return {compiled_model.prepare(examples), place};
        }) {}

  const CompiledModel& compiled_model_;
  StreamPlace place_;
  Prefetch<Item> ahead_;
};

}  // namespace levin::train
