// `finetune`, as a search among rates. One rate needs no folders of its own, and runs in place.

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "formats/json.hpp"
#include "models/folder_files.hpp"
#include "tasks/driver/finetuning.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/inference/text_watch.hpp"

namespace levin::tasks {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSearchFile = "search.json";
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

/// Tries each rate in a run of its own, in "search/lr-RATE", and keeps the best model.
class Search {
 public:
  Search(const FinetuneOptions& options, std::vector<double> rates, fs::path model_folder)
      : options_(options),
        output_(options.training.trainer.output),
        model_folder_(std::move(model_folder)),
        rates_(std::move(rates)),
        finetuning_(options) {
    for (const double rate : rates_) {
      if (!(rate > 0) || std::ranges::count(rates_, rate) > 1)
        refuse("`rates` must list different rates above 0");
    }
    check_folder();
  }

  FinetuneResult run() {
    for (const double rate : rates_) {
      std::optional<Tuning> tuning = attempt(rate);
      if (tuning && !is_complete(tuning->result())) return with_trials(finetuning_.conclude(*tuning));
      trials_.push_back({rate, tuning ? tuning->result().best : std::nullopt});
      if (!improves(trials_.back())) continue;
      best_ = std::move(tuning);
      for (Trial& trial : trials_) trial.kept = trial.learning_rate == rate;
    }
    if (!best_) fail("the loss stopped being finite at every rate; try lower ones");
    FinetuneResult result = with_trials(finetuning_.conclude(*best_));
    if (result.validation) {
      keep_best();
      finetuning_.write_report({report_section()});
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
    if (!model_folder_.empty() && (!record || record->get<std::string>("model_folder") != model_place())) {
      if (!record && !output_.empty() && read_record(output_)) {
        refuse("{} holds a run at one rate, and `rates` now asks for a search; name another `output`",
               output_.string());
      }
      expect_no_model(model_folder_);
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

  static fs::path below(const fs::path& folder, double rate) {
    return folder.empty() ? folder : folder / "search" / fmt::format("lr-{}", rate);
  }

  /// Gives nothing if the rate is too high to train with.
  std::optional<Tuning> attempt(double rate) {
    TrainingOptions training = options_.training;
    TrainerOptions& trainer = training.trainer;
    training.recipe.learning_rate = rate;
    training.model_folder.clear();
    trainer.output = below(output_, rate);
    trainer.checkpoints.folder = below(trainer.checkpoints.folder, rate);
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
    if (!model_folder_.empty()) best_->tuned_models().saved.save(model_folder_);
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
  Tuning tuning = finetuning.train(training);
  FinetuneResult result = finetuning.conclude(tuning);
  if (result.validation) finetuning.write_report();
  return result;
}

}  // namespace

FinetuneResult finetune(const FinetuneOptions& options) {
  const TrainingOptions& training = options.training;
  const fs::path& output = training.trainer.output;
  const fs::path model_folder = model_folder_of(training);
  std::vector<double> rates = options.rates;
  if (const auto search = read_search(output)) {
    if (rates.empty() && !training.recipe.learning_rate) rates = search->get<std::vector<double>>("rates");
    if (rates.size() < 2)
      refuse("{} holds a search, and `rates` now has one rate; name another `output`", output.string());
  }
  FinetuneResult result =
      rates.size() < 2 ? run_once(options, rates) : Search(options, rates, model_folder).run();
  if (rates.size() < 2 || result.validation) result.model_folder = model_folder;
  return result;
}

}  // namespace levin::tasks
