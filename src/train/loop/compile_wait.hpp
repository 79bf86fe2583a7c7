#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <set>
#include <tuple>

#include "train/loop/batches.hpp"
#include "train/step/compiled_model.hpp"

namespace levin::train {

/// Waits for a compile that may take minutes. Meanwhile it heeds a request to stop, and reads coming batches,
/// so that their shapes compile in the background. It traces the model on the caller's thread.
class CompileWait {
 public:
  /// The batches at [first, end) are to come.
  void expect(Purpose purpose, const Batches& batches, std::int64_t first, std::int64_t end);

  /// Returns false if `is_stopped` held first. All workers must call it, and each asks that equally often.
  bool wait(CompiledModel& model, workers::Group& group, Purpose purpose, const PreparedBatch& batch,
            const std::function<bool()>& is_stopped);

  /// The first that was met, if any.
  const std::string& refusal_of_flash_attention() const { return refusal_; }

 private:
  struct Coming {
    Purpose purpose;
    Batches batches;
    std::int64_t next, end;
  };

  bool meets_new_shape(Purpose purpose, const PreparedBatch& batch);
  void read_ahead(CompiledModel& model);
  void note_refusal(workers::Group& group, const std::string& own);

  std::deque<Coming> coming_;
  std::string refusal_;
  std::set<std::tuple<Purpose, bool, nn::BatchLayout>> met_;  // The flag tells a part from a whole batch.
};

}  // namespace levin::train
