#include "cli/reporting.hpp"

#include <fmt/core.h>

#include <csignal>
#include <iostream>
#include "cli/terminal.hpp"

namespace levin::cli {

hub::DownloadOptions download_with_progress() {
  // A line for each tenth of a file suits a log as well as a terminal.
  auto show = [shown = std::string()](const hub::DownloadProgress& progress) mutable {
    constexpr std::int64_t kLarge = 10'000'000;
    std::string line = "Downloading " + progress.file;
    if (progress.total_bytes >= kLarge) {
      line += fmt::format(": {}% of {} MB", 10 * progress.bytes / progress.total_bytes * 10,
                          progress.total_bytes / 1'000'000);
    }
    if (std::exchange(shown, line) != line) std::cerr << line << '\n';
  };
  return {.on_progress = show, .on_warning = warn};
}

JsonValue to_json(const Result& result) {
  JsonValue all = JsonValue::object({{"status", to_string(result.status)},
                                     {"accelerator", to_string(result.info.accelerator)},
                                     {"platform", result.info.platform},
                                     {"devices", result.info.devices},
                                     {"workers", result.info.workers},
                                     {"precision", result.info.precision},
                                     {"step", result.step},
                                     {"metrics", result.metrics},
                                     {"step_seconds", result.speed.step_seconds},
                                     {"tokens_per_second", result.speed.tokens_per_second},
                                     {"compiled", programs_compiled()}});
  if (result.found_rate) all.add("found_lr", *result.found_rate);
  return all;
}

void print_result(const Result& result, const tasks::TrainingOptions& used) {
  switch (result.status) {
    case Status::finished: print_out("Finished after step {}.\n", result.step); break;
    case Status::early_stopped: print_out("Stopped early after step {}.\n", result.step); break;
    case Status::time_limit:
    case Status::interrupted:
      print_out("Stopped after step {}. {}\n", result.step,
                used.trainer.output.empty() ? "Nothing is saved; with --output, a run can go on."
                                            : "The same command goes on from there.");
  }
  for (const auto& [name, value] : result.metrics) print_out("  {:<20} {:.4g}\n", name, value);
}

int exit_status(const Result& result) {
  constexpr int kSignalled = 128;
  if (result.status != Status::interrupted) return 0;
  return kSignalled + (result.signal == 0 ? SIGINT : result.signal);
}

std::shared_ptr<Callback> keep_warnings() {
  struct Keeper final : Callback {
    bool allows_late_logs() const override { return true; }
    void on_warning(const std::string& warning) override { keep_warning(warning); }
  };
  return std::make_shared<Keeper>();
}

void announce(const RunInfo& info) { print_err("{}\n", info.description); }

}  // namespace levin::cli
