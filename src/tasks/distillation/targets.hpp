#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "levin/tasks/distillation.hpp"
#include "tasks/distillation/task.hpp"

namespace levin::tasks {

/// What the teacher gives for each text. They are kept in `folder` as they come, a shard at a time, and a
/// shard that is there for the same texts is not computed again. It gives nothing if `has_time` says no after
/// a new shard.
std::optional<std::vector<Array>> teachers_targets(const std::function<DistillationTask::Teacher()>& open,
                                                   std::span<const Text> texts,
                                                   const std::filesystem::path& folder,
                                                   const DistillOptions& options,
                                                   const std::function<bool()>& has_time);

void remove_targets(const std::filesystem::path& folder);

}  // namespace levin::tasks
