#pragma once

#include "levin/json.hpp"
#include "levin/tasks/training.hpp"

namespace levin::cli {

/// Shows a model's download on standard error.
hub::DownloadOptions download_with_progress();

/// The members that `--json` gives for every run. A command may add its own.
JsonValue to_json(const Result& result);

/// Prints how a run ended, and its metrics, on standard output.
void print_result(const Result& result, const tasks::TrainingOptions& used);

/// 0, or 128 plus the signal that stopped the run.
int exit_status(const Result& result);

/// Keeps the warnings of a run for `print_json`. Its `show_progress` prints them.
std::shared_ptr<Callback> keep_warnings();

/// Says on standard error what a run computes on.
void announce(const RunInfo& info);

}  // namespace levin::cli
