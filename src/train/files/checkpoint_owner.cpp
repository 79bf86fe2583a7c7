#include "train/files/checkpoint_owner.hpp"

#include "core/files.hpp"
#include "core/folders.hpp"
#include "train/files/checkpoint_store.hpp"
#include "train/files/records.hpp"

namespace levin::train {
namespace {

namespace fs = std::filesystem;

// It holds the way from its own folder to the run's, so the two may move together.
constexpr const char* kOwnerFile = "levin.owner";

bool is_used_by(const fs::path& checkpoints, const fs::path& output) {
  const auto recorded = recorded_checkpoint_folder(output);
  return recorded && resolved_path(*recorded) == resolved_path(checkpoints);
}

fs::path named_owner(const fs::path& checkpoints) {
  const fs::path folder = resolved_path(checkpoints);
  if (is_present(folder / kOwnerFile)) return resolved_path(folder / read_file(folder / kOwnerFile));
  return folder == checkpoint_folder(folder.parent_path(), {}) ? folder.parent_path() : "";
}

}  // namespace

fs::path checkpoint_folder(const fs::path& output, const fs::path& chosen) {
  return chosen.empty() ? output / "checkpoints" : chosen;
}

std::optional<fs::path> recorded_checkpoint_folder(const fs::path& output) {
  const auto file = read_run_file(output);
  return file ? std::optional(checkpoint_folder(output, file->description.checkpoint_folder)) : std::nullopt;
}

std::optional<fs::path> own_checkpoint_folder(const fs::path& output) {
  const auto folder = recorded_checkpoint_folder(output);
  return folder && is_present(*folder) && named_owner(*folder) == resolved_path(output) ? folder
                                                                                        : std::nullopt;
}

std::optional<fs::path> other_owner(const fs::path& checkpoints, const fs::path& output, bool starts_over) {
  fs::path owner = named_owner(checkpoints);
  if (owner == resolved_path(output) || CheckpointStore(checkpoints, 1).empty()) return std::nullopt;
  if (!owner.empty() && is_used_by(checkpoints, owner)) return owner;
  const bool is_usual = resolved_path(checkpoints) == resolved_path(checkpoint_folder(output, {}));
  if (is_usual || is_used_by(checkpoints, output)) return std::nullopt;
  // A run may follow its checkpoints to a new place. Their settings are then compared with its own.
  const auto recorded = recorded_checkpoint_folder(output);
  if (recorded && !starts_over && CheckpointStore(*recorded, 1).empty()) return std::nullopt;
  return owner;
}

void mark_owner(const fs::path& checkpoints, const fs::path& output) {
  if (named_owner(checkpoints) == resolved_path(output)) return;
  write_file(checkpoints / kOwnerFile,
             resolved_path(output).lexically_relative(resolved_path(checkpoints)).string());
}

void remove_owner_mark(const fs::path& checkpoints) { remove_own_file(checkpoints / kOwnerFile); }

}  // namespace levin::train
