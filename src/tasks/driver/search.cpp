// `finetune`, as a search among rates. One rate needs no folders of its own, and runs in place.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "models/folder_files.hpp"
#include "tasks/driver/finetune_result.hpp"
#include "tasks/driver/finetuning.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/driver/run_output.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

using models::kSearchFile;

constexpr int kSearchVersion = 1;

// A search's folder gets these from its best run, and so reads like the folder of any run.
constexpr std::array kCopiedFiles{"run.json", "metrics.csv"};

/// Tells a run whose loss stopped being finite from one that failed in another way.
struct DivergenceWatch final : Callback {
  bool allows_late_logs() const override { return true; }
  void on_exception(Run& run, const std::exception_ptr& /*error*/) override {
    diverged = run.state().non_finite_step.has_value();
  }

  bool diverged = false;
};

std::optional<formats::JsonObject> read_search(const fs::path& output) {
  if (output.empty() || !is_present(output / kSearchFile)) return std::nullopt;
  auto record = formats::JsonObject::read(output / kSearchFile);
  if (const int version = record.get<int>("version"); version > kSearchVersion) {
    refuse("{} has format version {}, and this Levin reads only up to {}", record.source(), version,
           kSearchVersion);
  }
  return record;
}

fs::path below(const fs::path& folder, double rate) {
  return folder.empty() ? folder : folder / kSearchFolder / fmt::format("lr-{}", rate);
}

// The result of a finished run, if `first_run` has that run's settings.
FinetuneResult repeat(Finetuning& finetuning, const TrainingOptions& first_run, RunOutput& output) {
  finetuning.set_up(first_run).expect_same_run();
  FinetuneResult result = read_finetune_result(output.repeat());
  if (first_run.trainer.workers != nullptr) result.run.info.rank = first_run.trainer.workers->rank();
  result.model_folder = output.model_folder();
  return result;
}

// Takes a run through its last stages, and saves the model that it has come to.
FinetuneResult conclude(Finetuning& finetuning, Tuning& tuning, RunOutput& output) {
  FinetuneResult result = finetuning.conclude(tuning);
  if (output.model_folder().empty()) return result;
  result.model_folder = is_complete(result.run) ? output.model_folder() : output.unfinished_folder();
  if (result.run.info.rank != 0) return result;
  if (is_complete(result.run)) {
    output.save(tuning.tuned_models().saved);
  } else {
    output.save_unfinished(tuning.tuned_models().validated,
                           result.refit
                               ? "its run was stopped before it had trained on the validation rows too"
                               : stopped_at(result.run));
  }
  return result;
}

/// Tries each rate in a run of its own, in "search/lr-RATE", and keeps the best model.
class Search {
 public:
  Search(const FinetuneOptions& options, std::vector<double> rates)
      : options_(options),
        output_(options.training.trainer.output),
        model_folder_(model_folder_of(options.training)),
        rates_(std::move(rates)),
        finetuning_(options) {
    for (const double rate : rates_) {
      if (!(rate > 0) || std::ranges::count(rates_, rate) > 1)
        refuse("`rates` must list different rates above 0");
    }
    check_folder();
  }

  FinetuneResult run() {
    RunOutput output(options_.training, RunOutput::Kind::search, below(output_, rates_.front()));
    if (output.is_finished()) return repeat(finetuning_, options_at(rates_.front()), output);
    for (const double rate : rates_) {
      std::optional<Tuning> tuning = attempt(rate, output);
      if (tuning && !is_complete(tuning->result()))
        return with_trials(conclude(finetuning_, *tuning, output));
      trials_.push_back({rate, tuning ? tuning->result().best : std::nullopt});
      if (!improves(trials_.back())) continue;
      best_ = std::move(tuning);
      for (Trial& trial : trials_) trial.kept = trial.learning_rate == rate;
    }
    if (!best_) fail("the loss stopped being finite at every rate; try lower ones");
    FinetuneResult result = with_trials(conclude(finetuning_, *best_, output));
    if (result.validation) {
      keep_best();
      finetuning_.write_report({report_section()});
      output.finish(result_text(result), finetuning_.sources());
    }
    return result;
  }

 private:
  FinetuneResult with_trials(FinetuneResult result) const {
    result.search = trials_;
    return result;
  }

  void check_folder() const {
    const auto record = read_search(output_);
    if (!record && !output_.empty() && read_record(output_)) {
      refuse("{} holds a run at one rate, and `rates` now asks for a search; name another `output`",
             output_.string());
    }
    for (const char* name : {kCopiedFiles[0], kCopiedFiles[1], "report.html", "submission"}) {
      if (record || output_.empty() || !is_present(output_ / name)) continue;
      refuse("{} is there already and is not this search's; name another `output`",
             (output_ / name).string());
    }
    if (record && !options_.training.trainer.start_over &&
        record->get<std::vector<double>>("rates") != rates_) {
      refuse(
          "{} holds a search with another `rates`, {}; repeat that, use `start_over`, or name another "
          "`output`",
          output_.string(), formats::to_text(record->json().at("rates")));
    }
  }

  std::string model_place() const {
    return model_folder_.lexically_proximate(output_).lexically_normal().string();
  }

  void write_record() const {
    if (output_.empty()) return;
    formats::write_json(output_ / kSearchFile,
                        {{"version", kSearchVersion}, {"rates", rates_}, {"model_folder", model_place()}});
  }

  TrainingOptions options_at(double rate) const {
    TrainingOptions training = options_.training;
    training.recipe.learning_rate = rate;
    training.model_folder = model_folder_;
    training.trainer.output = below(output_, rate);
    training.trainer.checkpoints.folder = below(training.trainer.checkpoints.folder, rate);
    return training;
  }

  /// Gives nothing if the rate is too high to train with.
  std::optional<Tuning> attempt(double rate, RunOutput& output) {
    TrainingOptions training = options_at(rate);
    TrainerOptions& trainer = training.trainer;
    trainer.callbacks.push_back(output.callback());
    const auto watch = std::make_shared<DivergenceWatch>();
    trainer.callbacks.push_back(watch);
    trainer.callbacks.push_back(when_training_starts([this] { write_record(); }));
    const auto say = [&](const std::string& line) {
      if (training.on_message) training.on_message(line);
    };
    say(fmt::format("Rate {} of {}: {}", trials_.size() + 1, rates_.size(), rate));
    try {
      return finetuning_.train(training);
    } catch (const Error& error) {
      if (!watch->diverged) throw;
      warn(training, {error.what()});
      return std::nullopt;
    }
  }

  bool improves(const Trial& trial) const {
    if (!trial.best || !best_) return trial.best.has_value();
    const double gain = trial.best->value - best_->result().best->value;
    return finetuning_.monitor().goal == Goal::maximize ? gain > 0 : gain < 0;
  }

  void keep_best() const {
    write_record();
    if (output_.empty()) return;
    const fs::path folder = below(output_, std::ranges::find_if(trials_, &Trial::kept)->learning_rate);
    for (const char* name : kCopiedFiles) write_file(output_ / name, read_file(folder / name));
  }

  ReportSection report_section() const {
    ReportSection section{.title = "Search", .header = {"rate", finetuning_.monitor().metric, "at step", ""}};
    for (const auto& [rate, best, kept] : trials_) {
      section.rows.push_back({fmt::format("{}", rate), best ? fmt::format("{:.4f}", best->value) : "diverged",
                              best ? std::to_string(best->step) : "", kept ? "kept" : ""});
    }
    return section;
  }

  const FinetuneOptions& options_;
  fs::path output_;
  fs::path model_folder_;
  std::vector<double> rates_;
  Finetuning finetuning_;
  std::vector<Trial> trials_;
  std::optional<Tuning> best_;
};

FinetuneResult run_once(const FinetuneOptions& options, const std::vector<double>& rates) {
  TrainingOptions training = options.training;
  if (!rates.empty()) training.recipe.learning_rate = rates.front();
  Finetuning finetuning(options);
  RunOutput output(training, RunOutput::Kind::finetuning, training.trainer.output);
  if (output.is_finished()) return repeat(finetuning, training, output);
  training.trainer.callbacks.push_back(output.callback());
  Tuning tuning = finetuning.train(training);
  FinetuneResult result = conclude(finetuning, tuning, output);
  if (!result.validation) return result;
  finetuning.write_report();
  output.finish(result_text(result), finetuning.sources());
  return result;
}

}  // namespace

FinetuneResult finetune(const FinetuneOptions& options) {
  const TrainingOptions& training = options.training;
  const fs::path& output = training.trainer.output;
  std::vector<double> rates = options.rates;
  if (const auto search = read_search(output)) {
    if (rates.empty() && !training.recipe.learning_rate) rates = search->get<std::vector<double>>("rates");
    if (rates.size() < 2)
      refuse("{} holds a search, and `rates` now has one rate; name another `output`", output.string());
  }
  return rates.size() < 2 ? run_once(options, rates) : Search(options, rates).run();
}

}  // namespace levin::tasks
