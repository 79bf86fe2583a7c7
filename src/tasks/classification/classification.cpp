#include "tasks/classification/classification.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/fail.hpp"
#include "core/files.hpp"
#include "core/random.hpp"
#include "formats/cells.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "tasks/classification/diagnosis.hpp"
#include "tasks/classification/predict.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/classification/report_sections.hpp"
#include "tasks/driver/hooks.hpp"
#include "tasks/driver/row_task.hpp"
#include "tasks/tables/reading.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kSubmissionFolder = "submission";
constexpr std::array kTextSettings{"--text-column", "second --text-column"};

// A run whose record lacks this setting follows the plain recipe.
bool resolve_adaptive(RunSettings& settings) {
  constexpr const char* kRecipeSetting = "recipe";
  if (!settings.is_new() && !settings.earlier<std::string>(kRecipeSetting)) return false;
  settings.fix(kRecipeSetting, "adaptive");
  return true;
}

std::vector<std::string> coverage_warnings(const LabelledTexts& rows, const Tokenizer& tokenizer) {
  constexpr std::size_t kEnoughRows = 5000;
  TextWatch watch(tokenizer, 0);
  for (std::size_t i = 0; i < rows.size(); i += rows.size() / kEnoughRows + 1) watch.add(rows[i].text, false);
  return watch.warnings();
}

std::vector<HeldOutLogits> held_out_logits(const Classifier& classifier, const LabelledTexts& rows) {
  constexpr std::int64_t kEnoughRows = 2000;
  std::vector<Text> texts;
  std::vector<HeldOutLogits> results;
  for (std::int64_t i = 0; i < std::min(std::ssize(rows), kEnoughRows); ++i) {
    const LabelledText& row = rows[random::shuffled_index(0, i, std::ssize(rows))];
    texts.push_back(row.text);
    results.push_back({.truth = static_cast<int>(row.target)});
  }
  const std::vector<Answer> answers = classifier(texts);
  for (std::size_t i = 0; i < answers.size(); ++i) {
    for (const double score : answers[i].scores)
      results[i].logits.push_back(static_cast<float>(log_of_score(score)));
  }
  return results;
}

}  // namespace

Classification::Classification(const FinetuneOptions& options) : options_(options) {
  if (!options.task.empty() && options.regression && *options.regression != (options.task == "regression"))
    refuse("`regression` contradicts the task {}", options.task);
  expect_one_label_column(options.format);
  if (options.glue.name.empty()) return;
  if (!options.validation.empty() || options.validation_fraction || options.regression ||
      !options.format.text_columns.empty() || !options.format.label_column.empty()) {
    refuse(
        "a GLUE task has its own columns, labels and validation set; the options for those go with `train`");
  }
  glue_.emplace(options.glue);
}

void Classification::read_data(RunSettings& settings) {
  if (glue_) {
    data_ = read_glue(*glue_);
  } else {
    const std::optional<bool> asked =
        options_.task.empty() ? options_.regression : options_.task == "regression";
    data_ = read_tables(options_.train, options_.validation, resolve_format(settings),
                        settings.resolve("--regression", asked, false));
  }
  data_.head.problem_type = data_.is_regression() ? "regression" : "single_label_classification";
  for (const std::string& note : data_.notes) settings.say(note);
  warn(settings.options(), data_.warnings);
}

TableFormat Classification::resolve_format(const RunSettings& settings) const {
  const auto earlier = [&](const char* key) { return settings.earlier<std::string>(key).value_or(""); };
  TableFormat format = options_.format;
  if (format.label_column.empty()) format.label_column = earlier("--label-column");
  for (const char* key : kTextSettings) {
    if (options_.format.text_columns.empty() && !earlier(key).empty())
      format.text_columns.push_back(earlier(key));
  }
  return format;
}

TaskPlan Classification::prepare(RunSettings& settings, StartingModel& start) {
  const models::Config& config = start.model.config;
  record_data(settings);
  if (!coverage_warnings_) {
    coverage_warnings_ = coverage_warnings(data_.train, start.model.tokenizer);
    warn(settings.options(), *coverage_warnings_);
  }
  adaptive_ = !glue_ && resolve_adaptive(settings);
  head_scope_ = family_of(config).names.classifier;
  const bool keeps_head = adapt_head(start);
  needs_probe_ = pooling_ == Pooling::mean && !keeps_head;
  start.model.head = data_.head;
  start.model.head.architecture = sequence_architecture(config);
  const bool refits = resolve_validation(settings, start.model.tokenizer);

  TrainerOptions& trainer = settings.trainer();
  if (pooling_ == Pooling::mean) {
    head_dropout_ = settings.resolve("head dropout", settings.options().recipe.dropout,
                                     config.classifier_dropout.value_or(adaptive_head_dropout(data_)));
    std::ranges::copy(adaptive_groups(config), std::back_inserter(trainer.update.groups));
  }
  if (glue_ && !trainer.output.empty()) {
    trainer.record.files.emplace_back(kSubmissionFolder);
    trainer.callbacks.push_back(when_training_starts([this] {
      for (const Glue::TestSet& set : glue_->test_sets())
        remove_file(submission_file(set));  // An earlier model's.
    }));
  }
  if (!adaptive_) return {plain_recipe(config, std::ssize(data_.train), glue_.has_value()), data_.monitor};
  // With fewer validations, there is no telling whether the model was still improving.
  return {.recipe = adaptive_recipe(config, data_),
          .monitor = data_.monitor,
          .has_initial_head = needs_probe_,
          .refits = refits,
          .least_validations = 4};
}

// The rows themselves are known by the datasets' fingerprints.
void Classification::record_data(RunSettings& settings) const {
  // A table's run has no task in its record, whichever of the two names it was given.
  settings.fix("--task", glue_ ? glue_->name() : "");
  if (glue_) return settings.note("--data", options_.glue.folder.string());
  const models::HeadInfo& head = data_.head;
  settings.note("--train", options_.train.string());
  settings.note("--validation", options_.validation.string());
  settings.fix("--regression", data_.is_regression());
  settings.fix("--label-column", formats::folded(head.label_column));
  for (std::size_t i = 0; i < head.text_columns.size(); ++i)
    settings.fix(kTextSettings.at(i), formats::folded(head.text_columns[i]));
}

// Chooses the pooling, and gives whether the model's own head stays. It does only for the same labels.
bool Classification::adapt_head(StartingModel& start) {
  models::SavedModel& model = start.model;
  const bool same_labels = has_sequence_head(model) &&
                           model.head.problem_type != models::kMultiLabelProblem &&
                           Labels(model.head.labels).are_same_as(Labels(data_.head.labels));
  if (same_labels && (adaptive_ || !start.head_reads_mean)) {
    data_.scale.inverse().fold_into(model);
    pooling_ = start.head_reads_mean ? Pooling::mean : Pooling::cls;
    return true;
  }
  pooling_ = replace_head(model, adaptive_);
  return false;
}

// Gives whether the held-out rows are trained on in the end. Those that the user set aside never are.
bool Classification::resolve_validation(RunSettings& settings, const Tokenizer& tokenizer) {
  if (glue_ || !options_.validation.empty()) return false;
  const double fraction = settings.resolve("--validation-fraction", options_.validation_fraction,
                                           adaptive_ ? adaptive_validation_fraction(data_.rows()) : 0.1);
  if (data_.validation.empty()) hold_out(data_, fraction, tokenizer);
  const auto asked = options_.validation_fraction ? std::optional(false) : std::nullopt;
  return adaptive_ && settings.resolve("refit on all rows", asked, deserves_refit(data_.rows()));
}

// The runs of a search share one probe.
void Classification::on_resolved(const models::SavedModel& start, const TrainingOptions& training) {
  if (needs_probe_ && !probe_) probe_.emplace(start, data_, training);
  if (needs_probe_ && data_.is_regression() && data_.has_pairs()) untrained_ = start;
}

std::unique_ptr<TaskDataset> Classification::dataset(Split split, const models::SavedModel& start) {
  if (split == Split::all) {
    all_rows_ = data_.train;
    all_rows_.insert(all_rows_.end(), data_.validation.begin(), data_.validation.end());
  }
  const LabelledTexts& rows = split == Split::all     ? all_rows_
                              : split == Split::train ? data_.train
                                                      : data_.validation;
  return std::make_unique<TextDataset>(rows, start.tokenizer, start.head.sequence_length,
                                       data_.is_regression());
}

Model Classification::build(Parameters& parameters, const models::Config& config) const {
  SequenceModel network(parameters.root(), config, data_.outputs(), data_.scale, pooling_, head_dropout_);
  if (adaptive_) freeze_words(parameters, config);
  return {std::move(network)};
}

NamedArrays Classification::initial_head(Split split) {
  const LinearHead head =
      split == Split::all ? probe_->head_for_all_rows() : probe_->head_for_training_rows();
  return {{head_scope_ + ".weight", head.weight}, {head_scope_ + ".bias", head.bias}};
}

void Classification::finish_model(models::SavedModel& model) const {
  data_.scale.fold_into(model);
  if (pooling_ == Pooling::mean) add_mean_head(model);
}

Correction Classification::calibrate(const TunedModels& models, bool is_first_worker) {
  constexpr std::size_t kFewRows = 100;
  constexpr double kDeviationFromProbe = 0.3;
  if (!adaptive_ || data_.is_regression()) return {};
  // A few held-out rows say little. Tuning on so small a table leaves the model near its probe, which can be
  // tried on every row.
  ScalePrior prior;
  std::optional<double> probe_spread;
  if (probe_ && data_.validation.size() < kFewRows && data_.train.size() < 5 * kFewRows) {
    prior = {fit_scale(probe_->cross_validate()), kDeviationFromProbe};
    probe_spread = spread(probe_->validate());
  }
  if (!is_first_worker) return {};
  const std::vector rows = held_out_logits(Classifier(models.validated, models.inference), data_.validation);
  // Tuning drives the logits apart, partly by learning and partly by memorizing. Half of that is undone.
  if (probe_spread) prior.scale *= std::sqrt(*probe_spread / spread(rows));
  const Calibration calibration = tasks::calibrate(rows, data_.class_sizes(), prior);
  return [calibration](models::SavedModel& model) { calibration.fold_into(model); };
}

Assessment Classification::assess(const TunedModels& models) const {
  std::vector<Outcome> outcomes;
  Evaluation validation;
  {
    const Classifier classifier(models.validated, models.inference);
    validation = evaluate_texts(classifier, data_.validation, &outcomes);
    if (!data_.mismatched.empty()) add_mismatched(validation, evaluate_texts(classifier, data_.mismatched));
    if (glue_ && options_.submission && !options_.training.trainer.output.empty())
      write_submissions(classifier);
  }
  const std::vector<std::string> unpredicted = unpredicted_classes(
      data_, outcomes,
      [&](std::span<const Text> texts) { return Classifier(models.saved, models.inference)(texts); });
  if (coverage_warnings_) std::ranges::copy(*coverage_warnings_, std::back_inserter(validation.warnings));
  if (!beats_baseline(data_, outcomes)) validation.warnings.push_back(baseline_warning(data_));
  if (!unpredicted.empty()) validation.warnings.push_back(unpredicted_warning(unpredicted));
  if (untrained_) {
    const Embedder embedder(*untrained_, {.normalize = true}, models.inference);
    std::ranges::copy(cosine_warnings(data_, embedder, validation.metrics.at("spearman")),
                      std::back_inserter(validation.warnings));
  }

  const Baseline baseline = baseline_of(data_);
  return {validation, baseline, report_summary(validation, baseline),
          report_sections(validation, data_, outcomes)};
}

void Classification::write_submissions(const Classifier& classifier) const {
  for (const Glue::TestSet& set : glue_->test_sets()) {
    const std::filesystem::path file = submission_file(set);
    if (!is_present(file)) write_submission(classifier, glue_->test(set), file);
    if (const auto& say = options_.training.on_message) {
      say(fmt::format("The predictions for {} are in {}", set.file.filename().string(), file.string()));
    }
  }
}

std::filesystem::path Classification::submission_file(const Glue::TestSet& set) const {
  return options_.training.trainer.output / kSubmissionFolder / set.submission;
}

}  // namespace levin::tasks
