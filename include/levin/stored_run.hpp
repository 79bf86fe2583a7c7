#pragma once

#include <filesystem>
#include <optional>

#include "levin/trainer.hpp"

#pragma GCC visibility push(default)

/// Looking at the folder of a run, and clearing it, without training.
namespace levin {

/// Whether the run has nothing left to do.
inline bool is_complete(const Result& result) {
  return result.status == Status::finished || result.status == Status::early_stopped;
}

/// The status, step, metrics, best step and speed with which the last call of `fit` in `output` returned.
std::optional<Result> read_result(const std::filesystem::path& output);

bool has_checkpoints(const std::filesystem::path& output);

/// Throws the `InputError` that `Trainer::fit` would, if the run in `options.output` has other settings or
/// data. It needs no checkpoint, and so compares neither the model nor any example, and allows no other
/// length.
void expect_same_run(const TrainerOptions& options, const Optimizer& optimizer, const Dataset& train,
                     const Dataset* validation = nullptr);

/// Removes the checkpoints of the run in `output`, wherever it keeps them. Throws `InputError` if it is
/// alive.
void remove_checkpoints(const std::filesystem::path& output);

/// The same, with its record, logs and report. The folder goes too, if nothing else is in it.
void remove_run(const std::filesystem::path& output);

}  // namespace levin

#pragma GCC visibility pop
