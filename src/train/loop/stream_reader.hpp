#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "levin/trainer.hpp"
#include "train/files/records.hpp"

namespace levin::train {

/// Cuts a stream into batches. It reads far enough ahead to know which one ends an epoch.
class StreamReader {
 public:
  struct Read {
    std::vector<Example> examples;
    StreamPlace place;  ///< After them.
  };

  /// Goes on after `steps` steps, which have left the stream at `place`.
  StreamReader(ExampleStream& stream, const TrainerOptions& options, std::int64_t steps,
               const StreamPlace& place);

  /// The batch that `next` will give.
  const Read& peek();

  /// It has no examples once the run's last has been given, so that nothing is read in vain.
  Read next();

 private:
  void fill(std::int64_t count);
  void add_to_hash(std::span<const Example> examples);

  ExampleStream* stream_;
  const TrainerOptions* options_;
  std::int64_t steps_;
  StreamPlace place_;
  bool is_open_ = false;
  bool is_drained_ = false;  // Whether `ahead_` has all that is left of the epoch.
  bool has_given_last_ = false;
  std::deque<Example> ahead_;
  std::optional<Read> peeked_;
};

/// Whether a run on a stream is over after `steps` steps, which have left it at `place`.
bool ends_run(const TrainerOptions& options, std::int64_t steps, const StreamPlace& place);

/// Reads the examples that a run has hashed again, and compares them.
bool is_same_stream(ExampleStream& stream, const TrainerOptions& options, const StreamPlace& stored);

}  // namespace levin::train
