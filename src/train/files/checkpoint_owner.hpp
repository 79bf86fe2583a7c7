#pragma once

#include <filesystem>
#include <optional>

/// Where a run keeps its checkpoints, and which run a folder of checkpoints belongs to.
namespace levin::train {

/// `chosen`, or else the usual folder in `output`.
std::filesystem::path checkpoint_folder(const std::filesystem::path& output,
                                        const std::filesystem::path& chosen);

/// The folder that the record of the run in `output` names, if there is a run.
std::optional<std::filesystem::path> recorded_checkpoint_folder(const std::filesystem::path& output);

/// The same, if that folder also names the run as its owner. Only then may its checkpoints be removed unseen.
std::optional<std::filesystem::path> own_checkpoint_folder(const std::filesystem::path& output);

/// The folder of the run that `checkpoints` belongs to, unless that is the run in `output` or there is none.
/// It is empty for an owner that left no name. A run that `starts_over` cannot know moved checkpoints by
/// their settings.
std::optional<std::filesystem::path> other_owner(const std::filesystem::path& checkpoints,
                                                 const std::filesystem::path& output,
                                                 bool starts_over = false);

/// Names the owner in a folder that the user chose. The usual one belongs to the folder above it.
void mark_owner(const std::filesystem::path& checkpoints, const std::filesystem::path& output);
void remove_owner_mark(const std::filesystem::path& checkpoints);

}  // namespace levin::train
