#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "train/loop/batches.hpp"
#include "train/loop/prefetch.hpp"
#include "train/step/compiled_model.hpp"

namespace levin::train {

/// The batches at [first, end), made ready ahead of their use.
class Feed {
 public:
  /// Workers must agree on a batch's shapes before they pack it, and can do so only on the caller's thread.
  /// So `among_workers`, only the reading is done ahead.
  Feed(const CompiledModel& compiled_model, const Batches& batches, std::int64_t first, std::int64_t end,
       bool among_workers)
      : compiled_model_(compiled_model),
        ahead_(first, end, [&compiled_model, batches, among_workers](std::int64_t position) -> Item {
          std::vector<Example> examples =
              batches.at(position, compiled_model.own_examples(batches.size_at(position)));
          if (among_workers) return examples;
          return compiled_model.prepare(examples);
        }) {}

  PreparedBatch next() {
    Item item = ahead_.next();
    const auto* examples = std::get_if<std::vector<Example>>(&item);
    return examples != nullptr ? compiled_model_.prepare(*examples)
                               : std::get<PreparedBatch>(std::move(item));
  }

 private:
  using Item = std::variant<std::vector<Example>, PreparedBatch>;

  const CompiledModel& compiled_model_;
  Prefetch<Item> ahead_;
};

}  // namespace levin::train
