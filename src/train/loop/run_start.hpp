#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "nn/parameter.hpp"
#include "train/files/checkpoint_store.hpp"
#include "train/loop/settings.hpp"

namespace levin::train {

/// What a run starts from, beyond its settings: hashes of the examples, of the loss's operations and of the
/// weights. Checkpoints keep them, so that another experiment is not taken for the run in its folder.
class RunStart {
 public:
  /// `opening` is as `TrainingData` gives it. The run must not have changed `parameters` yet.
  RunStart(const FitInputs& inputs, const Model& model, std::span<const Example> opening,
           std::vector<nn::ParameterPtr> parameters);

  const Settings& hashes() const { return hashes_; }

  /// Weights that have come from the stored run are as good as those that it started from. They are the ones
  /// that an earlier call left in the model, or those of one of its `checkpoints`.
  void recognize_weights(const Settings& stored, const CheckpointStore& checkpoints);

  /// Throws `InputError` if a hash that both have differs.
  void expect_same(const Settings& stored) const;

  /// Notes in the parameters that their values now come from the run with these hashes.
  void mark_weights(const Settings& stored) const;

 private:
  std::uint64_t origin_for(const Settings& stored) const;
  bool has_weights_of(const std::filesystem::path& checkpoint) const;

  const TrainerOptions& options_;
  std::vector<nn::ParameterPtr> parameters_;
  Settings hashes_;
};

}  // namespace levin::train
