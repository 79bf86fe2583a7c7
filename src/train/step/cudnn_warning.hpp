#pragma once

#include <atomic>
#include <string>
#include <utility>

#include "levin/error.hpp"
#include "train/step/compiled_model.hpp"

namespace levin::train {

inline std::string cudnn_warning(const std::string& refusal) {
  return "attention does without cuDNN, and so takes more time and memory (" + refusal + ")";
}

/// Gives that warning once, for a run without a Trainer. Threads may share it.
class CudnnWarning {
 public:
  explicit CudnnWarning(WarningSink sink) : sink_(std::move(sink)) {}

  void check(CompiledModel& model, Purpose purpose, const PreparedBatch& batch) {
    if (!sink_ || !model.traits().has_flash_attention || has_warned_) return;
    const std::string refusal = model.refusal_of_flash_attention(purpose, batch);
    if (!refusal.empty() && !has_warned_.exchange(true)) sink_(cudnn_warning(refusal));
  }

 private:
  WarningSink sink_;
  std::atomic<bool> has_warned_ = false;
};

}  // namespace levin::train
