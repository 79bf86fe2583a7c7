#pragma once

#include <functional>
#include <vector>

#include "cli/flags.hpp"
#include "levin/tasks/training.hpp"

namespace levin::cli {

/// Declares `--max-time` and `--checkpoint-every`.
void add_stopping_flags(Flags& flags, TrainerOptions& trainer);

/// Declares the recipe, checkpoint, log and hardware flags, and `--output` and `--model-output`.
class TrainingFlags {
 public:
  enum class Rates : std::uint8_t { one, several };

  TrainingFlags(Flags& flags, Rates rates);
  TrainingFlags(const TrainingFlags&) = delete;
  TrainingFlags& operator=(const TrainingFlags&) = delete;

  /// After parsing. It is empty if none was given.
  const std::filesystem::path& output() const;

  /// Starts or joins the workers, and calls `train` on each, which gives the exit status. The options handle
  /// signals, show progress on standard error if the worker `leads`, and have the first of `rates()`.
  int run(const std::function<int(const tasks::TrainingOptions& options, bool leads)>& train) const;

  const std::vector<double>& rates() const { return rates_; }

 private:
  void add_recipe(Flags& flags, Rates rates);
  void read_rates(const std::vector<std::string>& texts);
  void add_keeping(Flags& flags);
  tasks::TrainingOptions options_for(const Workers& workers) const;

  const Flags& flags_;
  tasks::TrainingOptions options_;
  std::vector<double> rates_;
  bool profile_ = false;
  int workers_ = 0;
  Seconds worker_timeout_ = std::chrono::minutes(10);
};

}  // namespace levin::cli
