#pragma once

#include "levin/tasks/distillation.hpp"
#include "tasks/distillation/task.hpp"
#include "tasks/inference/seen_rows.hpp"

namespace levin::tasks {

/// Reads the files, and holds out rows to measure on. `seen` are those that the teacher has trained on. The
/// result depends on neither the order of the rows nor their copies.
TransferRows read_transfer_rows(DistillationTask& task, const DistillOptions& options, const SeenRows& seen);

/// The rows as the model takes them.
std::vector<Text> inputs_of(const DistillationTask& task, std::span<const Text> rows);

/// What makes two sets of rows the same.
std::uint64_t fingerprint_of(std::span<const Text> rows);

}  // namespace levin::tasks
