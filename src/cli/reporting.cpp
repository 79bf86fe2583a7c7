#include "cli/reporting.hpp"

#include <fmt/core.h>

#include <csignal>
#include <iostream>

namespace levin::cli {

bert::DownloadOptions download_with_progress() {
  // A line for each tenth of a file suits a log as well as a terminal.
  return {.on_progress = [shown = std::string()](const bert::DownloadProgress& progress) mutable {
    constexpr std::int64_t kLarge = 10'000'000;
    std::string line = "Downloading " + progress.file;
    if (progress.total_bytes >= kLarge) {
      line += fmt::format(": {}% of {} MB", 10 * progress.bytes / progress.total_bytes * 10,
                          progress.total_bytes / 1'000'000);
    }
    if (std::exchange(shown, line) != line) std::cerr << line << '\n';
  }};
}

Json to_json(const Result& result) {
  return Json::object({{"status", to_string(result.status)},
                       {"accelerator", to_string(result.info.accelerator)},
                       {"platform", result.info.platform},
                       {"devices", result.info.devices},
                       {"workers", result.info.workers},
                       {"precision", result.info.precision},
                       {"step", result.step},
                       {"metrics", result.metrics},
                       {"step_seconds", result.speed.step_seconds},
                       {"tokens_per_second", result.speed.tokens_per_second}});
}

void print_result(const Result& result, const bert::TrainingOptions& used) {
  switch (result.status) {
    case Status::finished: fmt::print("Finished after step {}.\n", result.step); break;
    case Status::early_stopped: fmt::print("Stopped early after step {}.\n", result.step); break;
    case Status::time_limit:
    case Status::interrupted:
      fmt::print("Stopped after step {}. {}\n", result.step,
                 used.trainer.output.empty() ? "Nothing is saved; with --output, a run can go on."
                                             : "The same command goes on from there.");
  }
  for (const auto& [name, value] : result.metrics) fmt::print("  {:<20} {:.4g}\n", name, value);
}

int exit_status(const Result& result) {
  constexpr int kSignalled = 128;
  if (result.status != Status::interrupted) return 0;
  return kSignalled + (result.signal == 0 ? SIGINT : result.signal);
}

void print_warnings(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) fmt::print(stderr, "warning: {}\n", warning);
}

void announce(const RunInfo& info) {
  fmt::print(stderr, "{}\n", info.description);
  print_warnings(info.warnings);
}

}  // namespace levin::cli
