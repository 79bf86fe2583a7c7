#pragma once

#include <string>
#include <vector>

#include "cli/json.hpp"
#include "levin/bert/training.hpp"

namespace levin::cli {

/// Shows a model's download on standard error.
bert::DownloadOptions download_with_progress();

/// The members that `--json` gives for every run. A command may add its own.
Json to_json(const Result& result);

/// Prints how a run ended, and its metrics, on standard output.
void print_result(const Result& result, const bert::TrainingOptions& used);

/// 0, or 128 plus the signal that stopped the run.
int exit_status(const Result& result);

void print_warnings(const std::vector<std::string>& warnings);

/// Says on standard error what a run computes on.
void announce(const RunInfo& info);

}  // namespace levin::cli
