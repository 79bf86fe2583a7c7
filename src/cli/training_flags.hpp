#pragma once

#include <functional>
#include <vector>

#include "cli/flags.hpp"
#include "levin/tasks/training.hpp"

namespace levin::cli {

/// Declares the recipe, checkpoint, log and hardware flags, and `--output` and `--model-output`.
class TrainingFlags {
 public:
  enum class Rates : std::uint8_t { one, several };

  /// What the help gives as the defaults that differ between commands.
  struct Defaults {
    const char* steps;
    const char* epochs;
    const char* batch_size;
    const char* rate;
    const char* dropout;
    const char* validation_interval;
    const char* optimizer = "adamw";
    const char* schedule = "linear";
    const char* warmup = "0.1";
    const char* weight_decay = "0.01";
    const char* sequence_length = "128";
  };

  TrainingFlags(Flags& flags, Rates rates, const Defaults& defaults);
  TrainingFlags(const TrainingFlags&) = delete;
  TrainingFlags& operator=(const TrainingFlags&) = delete;

  /// After parsing. It is empty if none was given.
  const std::filesystem::path& output() const;

  /// Starts or joins the workers, and calls `train` on each, which gives the exit status. The options handle
  /// signals, show progress on standard error if the worker `leads`, and have the first of `rates()`.
  int run(const std::function<int(const tasks::TrainingOptions& options, bool leads)>& train) const;

  const std::vector<double>& rates() const { return rates_; }

 private:
  void add_recipe(Flags& flags, Rates rates, const Defaults& defaults);
  void read_rates(const std::vector<std::string>& texts);
  void add_keeping(Flags& flags, const Defaults& defaults);
  tasks::TrainingOptions options_for(const Workers& workers) const;

  const Flags& flags_;
  tasks::TrainingOptions options_;
  std::vector<double> rates_;
  bool profile_ = false;
  int workers_ = 0;
  Seconds worker_timeout_ = std::chrono::minutes(10);
};

}  // namespace levin::cli
