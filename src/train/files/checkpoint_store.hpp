#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "train/files/checkpoint.hpp"

namespace levin::train {

/// The checkpoints of one run: it finds the newest good one, writes in the background, and prunes.
class CheckpointStore {
 public:
  using Say = std::function<void(const std::string&)>;

  /// Keeps the last `keep` checkpoints.
  CheckpointStore(std::filesystem::path folder, int keep);

  bool empty() const;

  /// The folders of those that were written whole, from the newest back. They are not verified.
  std::vector<std::filesystem::path> committed() const;

  /// The folder of the newest good checkpoint. Those that it passes over are named to `say`. If there were
  /// checkpoints and all are damaged, it throws rather than let a run begin again unasked.
  std::optional<std::filesystem::path> find_newest(const Say& say);

  /// The folder of one step's checkpoint. Throws `DamagedCheckpoint` if that is damaged or gone.
  std::filesystem::path find_step(std::int64_t step) const;

  /// Throws `InputError` unless the disk can hold `count` checkpoints of `bytes` each, those there included.
  void check_space(std::int64_t bytes, std::int64_t count) const;

  /// Waits for the save before, then starts this one. Only once it is whole are older ones pruned, and
  /// `best_steps` are spared.
  void save(std::int64_t step, Checkpoint checkpoint, const std::set<std::int64_t>& best_steps);

  /// Throws the error of a save that has failed. `poll` does not wait for one that is under way.
  void poll();
  void wait();

  void remove_all();

 private:
  void prune(std::int64_t saved_step, const std::set<std::int64_t>& best_steps) const;

  std::filesystem::path folder_;
  int keep_;
  std::set<std::filesystem::path> damaged_;
  std::future<void> saving_;  // Last: its destructor waits for the save, which uses the other members.
};

}  // namespace levin::train
