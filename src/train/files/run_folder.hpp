#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "core/descriptor.hpp"
#include "levin/trainer.hpp"
#include "train/files/checkpoint_store.hpp"
#include "train/files/records.hpp"

namespace levin::train {

/// Of a checkpoint that has been verified.
SavedState read_state(const std::filesystem::path& checkpoint);

/// Throws `InputError`, with these lines on what differs, and with what to do.
[[noreturn]] void refuse_other_run(const TrainerOptions& options,
                                   const std::vector<std::string>& differences);

/// Does that unless a run may resume under `now`.
void expect_same_settings(const TrainerOptions& options, const RunDescription& then,
                          const RunDescription& now);

/// The output folder of a run, held by this process, and the rules for what may happen to what is in it.
/// Until `begin`, nothing that was there is changed.
class RunFolder {
 public:
  /// Gives the Trainer's own settings, as they are to be compared with an earlier run's.
  using Comparable = std::function<Settings(const Settings& earlier)>;

  /// Refuses a folder that cannot be written, is in use, holds a run with other settings, or has someone
  /// else's files under the names that a run writes.
  RunFolder(const TrainerOptions& options, RunDescription description, Comparable comparable);

  /// The folder of the newest good checkpoint. It is empty if there is none, or the run is to start over.
  std::filesystem::path find_resume(const CheckpointStore::Say& say);

  /// Takes in what has become known in setting up the run, and compares that too.
  void complete_description(const RunState& state);

  /// Records a setting that the run has found for itself. It must come before `begin`.
  void note(const std::string& name, const Settings::mapped_type& value) {
    description_.changeable[name] = value;
  }

  /// Checks the disk, clears the earlier run if asked to, and records this one.
  void begin(std::int64_t checkpoint_bytes, std::int64_t steps_left);

  void save(const Progress& progress, const NamedArrays& arrays);
  void record(const Result& result);

  CheckpointStore& checkpoints() { return checkpoints_; }

 private:
  void refuse_foreign_files() const;
  void refuse_foreign_checkpoints() const;
  void refuse_moved_checkpoints() const;
  void refuse_other_settings() const;

  const TrainerOptions& options_;
  RunDescription description_;
  Comparable comparable_;
  std::vector<RunDescription> earlier_;  // From run.json, and from the checkpoint, which may lie elsewhere.
  Descriptor output_lock_;
  Descriptor checkpoint_lock_;
  CheckpointStore checkpoints_;  // After the locks, so that a save ends before they are let go.
};

}  // namespace levin::train
