#include "tasks/driver/finetuning.hpp"

#include <algorithm>

#include "core/checksum.hpp"
#include "core/fail.hpp"
#include "core/files.hpp"
#include "models/folder_files.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/driver/names_given.hpp"
#include "tasks/driver/recorded_name.hpp"
#include "tasks/driver/resolve_encoder.hpp"
#include "tasks/driver/resolve_plan.hpp"
#include "tasks/inference/pooling.hpp"
#include "tasks/inference/text_watch.hpp"
#include "tasks/tables/labels.hpp"

namespace levin::tasks {
namespace {

void expect_size(const std::string& size, const models::Config& config) {
  const models::Config named = models::Config::of_size(size);
  if (named.layers != config.layers || named.width != config.width) {
    refuse("the model has {} layers of width {}, which is not the size {}", config.layers, config.width,
           size);
  }
}

std::string improving_warning(const TrainerOptions& used) {
  const std::string more = used.max_steps > 0
                               ? fmt::format("{} steps (`recipe.steps`)", 2 * used.max_steps)
                               : fmt::format("{} epochs (`recipe.epochs`)", 2 * used.max_epochs);
  return "the model was still improving when training ended. Try " + more + " in another folder (`output`)";
}

// A figure from a few classes must not pass for one of all.
std::string unmeasured_classes(const Evaluation& validation) {
  std::vector<std::string> names;
  for (const ClassFigures& figures : validation.classes) {
    if (figures.examples == 0) names.push_back(figures.name);
  }
  return names.empty() ? "" : fmt::format(" So it says nothing of {}.", quoted_list(names));
}

}  // namespace

Finetuning::Finetuning(const FinetuneOptions& options) : options_(options) {
  if (options.glue.name.empty() == (options.train.empty() && !has_names_or_unlabelled(options))) {
    refuse("give either `train` with a table, or `glue.name` and `glue.folder` for a GLUE task");
  }
  if (!options.validation.empty() && options.validation_fraction) {
    refuse("give `validation` or `validation_fraction`, not both");
  }
}

Tuning Finetuning::train(TrainingOptions training) {
  const bool is_first = task_ == nullptr;
  Tuning tuning = set_up(std::move(training));
  tuning.run(is_first);
  return tuning;
}

Tuning Finetuning::set_up(TrainingOptions training) {
  const bool is_first = task_ == nullptr;
  training.trainer.max_time = time_left();
  RunSettings settings(training, "levin finetune", first_settings_);
  if (is_first) read_data(settings);
  settings.fix(option_of(&FinetuneOptions::task).flag, task_name_);
  StartingModel start = load_start(settings);
  if (is_first) find_seen_rows(settings, start);
  if (is_first) audit_ = RunAudit::of(*task_, options_, start);
  TaskPlan plan = task_->prepare(settings, start);
  if (!settings.decide(decision::kValueLabels, true)) start.model.head.value_labels.clear();
  plan.validates = task_->division().validation_rows > 0;
  if (!plan.validates && options_.rates.size() > 1)
    refuse(
        "a search (`rates`) compares figures on rows that the model has not seen; give some as `validation`");
  keep_seen_rows(settings.trainer());
  const Optimizer optimizer = resolve_plan(plan, *task_, options_, settings, start);
  chosen_.sequence_length = start.model.head.sequence_length;

  TrainerOptions& trainer = settings.trainer();
  if (is_first) first_settings_ = trainer.record.fixed;
  monitor_ = plan.monitor;
  // Every stage of a resumed run must compute as it did before.
  if (!trainer.precision && !trainer.start_over) trainer.precision = read_precision(trainer.output);
  task_->on_resolved(start.model, settings.options());

  return {*task_, plan, settings.options(), optimizer, std::move(start.model)};
}

void Finetuning::read_data(RunSettings& settings) {
  const std::string earlier =
      settings.earlier<std::string>(option_of(&FinetuneOptions::task).flag).value_or("");
  task_name_ = options_.task.empty() && !options_.train.empty() && is_task(earlier) ? earlier : options_.task;
  const JobKind& kind = task_named(task_name_);
  const bool only_classifies = has_names_or_unlabelled(options_);
  if (only_classifies && !kind.is_named("classification"))
    refuse("`labels` and `unlabelled` are for the task classification, and not for {}", task_name_);
  task_ = kind.create_task(options_);
  try {
    task_->read_data(settings);
  } catch (const InputError& error) {
    const std::string other = only_classifies ? "" : other_task_for(options_, kind);
    if (other.empty()) throw;
    refuse("{}. The file has the form of the task {}: try `task = {}`", error.what(), other, other);
  }
}

StartingModel Finetuning::load_start(RunSettings& settings) {
  const auto [name, reason] = resolve_encoder(*task_, options_, settings);
  chosen_ = {.model = is_present(name) ? recorded_name(name) : name, .reason = reason};
  StartingModel start{settings.load_start(name)};
  Tokenizer& tokenizer = start.model.tokenizer;
  models::expect_agreement(tokenizer, "the model " + name, options_.vocabulary, options_.cased);
  if (const std::string prompt = resolve_prompt(settings, start.model); !prompt.empty())
    tokenizer = text::with_prefix(tokenizer, prompt);
  tokenizer = tokenizer.with_special_tokens(settings.decide(decision::kSpecialTokens, true));
  start.modules = std::exchange(start.model.modules, nullptr);
  start.head_reads_mean = remove_mean_head(start.model);
  if (options_.model_size) expect_size(*options_.model_size, start.model.config);
  return start;
}

std::string Finetuning::resolve_prompt(RunSettings& settings, const models::SavedModel& model) const {
  const std::optional<std::string> given = chosen_prompt(
      options_.prompt, options_.prompt_name, model.modules ? *model.modules : models::SentenceModules());
  const std::string wanted = models::undeclared_prompt(model);
  std::string prompt = settings.resolve(option_of(&FinetuneOptions::prompt).flag, given,
                                        task_->classifies_single_texts() ? wanted : "");
  if (given || wanted.empty() || !first_settings_.empty()) return prompt;
  if (prompt.empty()) {
    warn(settings.options(),
         {fmt::format("this model was trained with \"{}\" before each text; `prompt` adds that", wanted)});
  } else {
    settings.say(fmt::format("\"{}\" goes before each text, and is saved with the model (`prompt`)", prompt));
  }
  return prompt;
}

// A resume goes by its own record, as the starting model may have left its run's folder since.
void Finetuning::find_seen_rows(const RunSettings& settings, StartingModel& start) {
  start_rows_.starting_weights = to_hex(fingerprint_of(start.model.weights));
  const std::filesystem::path& output = options_.training.trainer.output;
  const auto own = settings.is_new() ? std::nullopt : SeenRowsRecord::read(output);
  // Only `finetune` saves a length. What other tools' models have trained on cannot be known.
  const bool is_finetuned = start.model.head.sequence_length > 0;
  if (own && own->starting_weights == start_rows_.starting_weights) {
    start_rows_.before = own->before;
    start_rows_file_ = find_seen_rows_file(output);
  } else if (is_finetuned) {
    start_rows_.before = SeenRows::of_model_in(options_.model);
    start_rows_file_ = find_seen_rows_file(options_.model);
  }
  start.seen = start_rows_.before;
  start.labels = start.model.head.labels;
}

// Until the run is complete, its folder may hold the model of an earlier one, whose rows then count too.
void Finetuning::keep_seen_rows(TrainerOptions& trainer) const {
  const std::filesystem::path& output = options_.training.trainer.output;  // A search's runs share one file.
  if (output.empty()) return;
  SeenRowsRecord record = seen_rows();
  if (const auto earlier = SeenRowsRecord::read(output)) record.after.add(earlier->after);
  trainer.record.files.emplace_back(kSeenRowsFile);
  trainer.callbacks.push_back(
      when_training_starts([record = std::move(record), output, files = sources(start_rows_file_)] {
        record.write(output, files);
      }));
}

SeenRowsRecord Finetuning::seen_rows() const {
  SeenRowsRecord record = start_rows_;
  record.after = record.before;
  record.after.add(task_->division().trained);
  return record;
}

std::vector<std::filesystem::path> Finetuning::sources(const std::filesystem::path& another) const {
  std::vector files{options_.train, options_.validation, options_.glue.folder, options_.labels_file, another};
  files.insert(files.end(), options_.unlabelled.begin(), options_.unlabelled.end());
  std::erase(files, std::filesystem::path());
  return files;
}

// Each run gets somewhere, however little is left.
Seconds Finetuning::time_left() const {
  const Seconds limit = options_.training.trainer.max_time;
  if (limit <= Seconds(0)) return limit;
  return std::max<Seconds>(limit - (std::chrono::steady_clock::now() - started_),
                           std::chrono::microseconds(1));
}

FinetuneResult Finetuning::conclude(Tuning& tuning) {
  FinetuneResult result{.run = tuning.result(),
                        .metric = monitor_.metric,
                        .truncated = tuning.truncated_rows(),
                        .skipped = task_->skipped_rows(),
                        .chosen = chosen_};
  if (!is_complete(result.run)) return result;
  result.refit = tuning.finish(time_left());
  if (result.refit && !is_complete(*result.refit)) {
    result.run = *result.refit;
  } else if (result.run.info.rank == 0) {
    assess(tuning, result);
  }
  return result;
}

void Finetuning::assess(const Tuning& tuning, FinetuneResult& result) {
  const Division& division = task_->division();
  const bool has_figure = division.validation_rows > 0 || division.is_cross_validated;
  Assessment assessment = has_figure ? task_->assess(tuning.tuned_models()) : Assessment();
  if (!division.note.empty())
    assessment.summary += (has_figure ? "\n" : "") + without_option_names(division.note);
  if (division.seen > 0) assessment.summary += unmeasured_classes(assessment.validation);
  Evaluation& validation = result.validation.emplace(std::move(assessment.validation));
  validation.seen = division.seen;
  validation.held_out = has_figure;
  result.baseline = assessment.baseline;
  result.summary = assessment.summary;
  for (const auto& [name, value] : validation.metrics) result.run.metrics["val_" + name] = value;
  metrics_ = result.run.metrics;
  if (tuning.was_improving()) validation.warnings.push_back(improving_warning(tuning.trainer()));

  const TunedModels models = tuning.tuned_models();
  report_ = model_report({options_, *task_, models.saved.head, result, std::move(assessment.sections),
                          std::move(assessment.advice),
                          audit_ ? std::optional(audit_->findings(*task_, models)) : std::nullopt});
}

void Finetuning::write_report(std::vector<ReportSection> sections) const {
  const std::filesystem::path& output = options_.training.trainer.output;
  if (output.empty()) return;
  sections.insert(sections.begin(), report_.sections.begin(), report_.sections.end());
  seen_rows().write(output, sources(start_rows_file_));
  record_metrics(output, metrics_);
  write_model_report(output, report_.title, sections, sources());
}

}  // namespace levin::tasks
