#include "cli/training_flags.hpp"

#include <algorithm>
#include <iostream>

#include "cli/hardware_flags.hpp"
#include "cli/option_names.hpp"
#include "cli/outputs.hpp"
#include "cli/reporting.hpp"
#include "cli/terminal.hpp"
#include "cli/update_flags.hpp"
#include "levin/callbacks.hpp"
#include "levin/error.hpp"
#include "levin/tasks/options.hpp"

namespace levin::cli {
namespace {

constexpr const char* kTraceFile = "trace.json";

std::vector<std::string> files_of_run(const std::string& model) {
  return {model,
          "run.json",
          "saved.json",
          "search.json",
          "metrics.csv",
          "report.html",
          kTraceFile,
          "checkpoints/step-*",
          "refit/run.json",
          "refit/metrics.csv",
          "refit/report.html",
          "refit/checkpoints",
          "search/lr-*",
          "submission/*.tsv",
          std::string("unfinished-model/") + kModelFiles};
}

// A bare number counts steps, and one with a unit is a time.
void read_interval(const std::string& text, CheckpointOptions& checkpoints) {
  if (text.find_first_not_of("-0123456789") != std::string::npos)
    return read_value(text, checkpoints.every_time);
  read_value(text, checkpoints.every_steps);
  if (checkpoints.every_steps < 1) throw InputError("expected at least 1 step, or a time such as 10m");
}

}  // namespace

void add_stopping_flags(Flags& flags, TrainerOptions& trainer) {
  flags.add("--max-time", trainer.max_time, "end this call early with a checkpoint, such as after 2h")
      .shown_default("no limit");
  flags
      .add_custom(
          "--checkpoint-every", [&](const std::string& text) { read_interval(text, trainer.checkpoints); },
          "steps, or a time (default: 10m)")
      .placeholder("N|TIME");
}

TrainingFlags::TrainingFlags(Flags& flags, Rates rates) : flags_(flags) {
  flags.add("--output", options_.trainer.output, "the run's folder; the same command again resumes from it")
      .placeholder("DIR")
      .writes(files_of_run(std::string("model/") + kModelFiles));
  flags
      .add("--model-output", options_.model_folder,
           "where the model goes (default: model in the run's folder)")
      .placeholder("DIR")
      .writes(files_of_run(kModelFiles))  // Without --output, it is the run's folder too.
      .member("model_folder")
      .alias("--saved_model_output");
  add_recipe(flags, rates);
  add_keeping(flags);
  add_hardware_flags(flags, options_.trainer.accelerator, options_.trainer.precision, HardwareUse::training);
  flags.add("--workers", workers_, "start this many local processes (default: those of mpirun or srun)")
      .at_least(1)
      .member("Workers::count");
  flags
      .add("--worker-timeout", worker_timeout_, "end the job if a worker stalls for this long (default: 10m)")
      .member("Workers::timeout");
  add_update_flags(flags, options_.trainer.update);
}

void TrainingFlags::add_recipe(Flags& flags, Rates rates) {
  flags.section("Recipe (the manual gives each recipe's values, and run.json those that a run took)");
  flags.add(tasks::options_of(options_.recipe));
  flags["--lr"].member("rates").reader(rates == Rates::one ? FlagSpec::Kind::single : FlagSpec::Kind::list,
                                       [this](const std::vector<std::string>& texts) { read_rates(texts); });
  name_option("find_rate", "--lr auto");
}

void TrainingFlags::read_rates(const std::vector<std::string>& texts) {
  options_.trainer.find_rate = std::ranges::count(texts, "auto") > 0;
  if (options_.trainer.find_rate && texts.size() > 1)
    throw InputError("auto finds one rate, and takes no others");
  rates_.resize(options_.trainer.find_rate ? 0 : texts.size());
  for (std::size_t i = 0; i < rates_.size(); ++i) read_value(texts[i], rates_[i]);
}

void TrainingFlags::add_keeping(Flags& flags) {
  TrainerOptions& trainer = options_.trainer;
  flags.section("Checkpoints and logs");
  add_stopping_flags(flags, trainer);
  flags
      .add("--keep-checkpoints", trainer.checkpoints.keep,
           "how many of the last ones stay, also once the run is finished")
      .shown_default("2 until then, and none after")
      .at_least(1)
      .member("checkpoints.keep");
  flags.add("--checkpoint-dir", trainer.checkpoints.folder, "where they go")
      .shown_default("checkpoints in the run's folder")
      .placeholder("DIR")
      .writes({"step-*", "refit/step-*", "search/lr-*"})
      .member("checkpoints.folder")
      .alias("--checkpoint_save_directory");
  flags
      .add("--start-over", trainer.start_over,
           "discard the run; its model stays until the new one is complete")
      .alias("--skip_restore");
  flags.add("--validate-every", trainer.validate_every, "steps between validations")
      .shown_default("the recipe's")
      .at_least(1);
  flags.add("--log-every", trainer.log_every, "steps between rows of the log").at_least(1);
  flags.add("--profile", profile_, "print the time of each operation, and write trace.json for Chrome");
}

// KerasNLP's commands name only the model's folder, which then holds the run too.
const std::filesystem::path& TrainingFlags::output() const {
  return options_.trainer.output.empty() ? options_.model_folder : options_.trainer.output;
}

tasks::TrainingOptions TrainingFlags::options_for(const Workers& workers) const {
  tasks::TrainingOptions options = options_;
  TrainerOptions& trainer = options.trainer;
  if (!rates_.empty()) options.recipe.learning_rate = rates_.front();
  options.keep_checkpoints = flags_.given("--keep-checkpoints");
  trainer.output = output();
  trainer.workers = &workers;
  trainer.handle_signals = true;
  if (workers.rank() != 0) return options;
  trainer.callbacks.push_back(show_progress(std::cerr));
  trainer.callbacks.push_back(keep_warnings());
  if (profile_) {
    trainer.record.files.emplace_back(kTraceFile);
    trainer.callbacks.push_back(
        profile(std::cerr, trainer.output.empty() ? "" : trainer.output / kTraceFile));
  }
  options.on_message = [](const std::string& line) { std::cerr << line << '\n'; };
  options.on_warning = warn;
  options.progress = &std::cerr;
  options.download = download_with_progress();
  return options;
}

int TrainingFlags::run(const std::function<int(const tasks::TrainingOptions&, bool)>& train) const {
  const std::vector<std::string> words = flags_.command_line();
  std::vector<const char*> argv(words.size());
  std::ranges::transform(words, argv.begin(), &std::string::c_str);
  Workers workers(static_cast<int>(argv.size()), argv.data(), workers_,
                  std::chrono::ceil<std::chrono::seconds>(worker_timeout_));
  const bool leads = workers.rank() == 0;
  int status = 0;
  std::exception_ptr error;
  try {
    status = train(options_for(workers), leads);
  } catch (...) {
    error = std::current_exception();
  }
  // The first worker reports any worker's error, and its status is the job's.
  try {
    workers.finish(error);
  } catch (...) {
    if (leads) throw;
  }
  return leads ? status : 0;
}

}  // namespace levin::cli
