#include "tasks/classification/classification.hpp"

#include <algorithm>
#include <cmath>

#include "core/random.hpp"
#include "formats/cells.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/classification/class_names.hpp"
#include "tasks/classification/comparison.hpp"
#include "tasks/classification/diagnosis.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/classification/report_sections.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kLabelSetting = "--label-column";

std::string text_setting(std::size_t index) {
  if (index < 2) return index == 0 ? "--text-column" : "second --text-column";
  return fmt::format("field {} ({})", index + 1, text_setting(0));
}

std::vector<HeldOutLogits> held_out_logits(const Classifier& classifier, LabelledTexts rows) {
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

std::vector<HeldOutLogits> of_known_classes(std::span<const Probe::Judged> judged) {
  std::vector<HeldOutLogits> results;
  for (const Probe::Judged& each : judged) {
    if (each.knows_class) results.push_back(each.result);
  }
  return results;
}

// As classes, amounts would lose their order, and a near miss would count as wholly wrong. Decimal numbers
// may be codes too, so only the user can tell.
void expect_classes(const TaskData& data) {
  constexpr int kManyDecimals = 5;
  constexpr int kManyIntegers = 20;
  const std::vector<std::int64_t> sizes = data.class_sizes();
  int numbers = 0;
  int fractions = 0;
  int lone = 0;
  for (int id = 0; id < data.outputs(); ++id) {
    const std::optional<double> value = formats::parse_number(label_key(data.head.labels[id]));
    if (!value) continue;
    ++numbers;
    fractions += *value != std::floor(*value) ? 1 : 0;
    lone += sizes[id] == 1 ? 1 : 0;
  }
  const bool are_amounts =
      fractions > 0 ? numbers >= kManyDecimals : numbers >= kManyIntegers && 4 * lone >= numbers;
  if (!are_amounts || 5 * numbers < 4 * data.outputs()) return;
  refuse(
      "the column \"{}\" has {} different numbers, which look like amounts; use `task = regression` if they "
      "are, or `task = classification` if each is a class",
      data.head.label_column, numbers);
}

}  // namespace

void Classification::read_data(RunSettings& settings) {
  const std::optional<bool> asked =
      options().task.empty() ? options().regression : options().task == "regression";
  is_regression_ = settings.resolve(option_of(&FinetuneOptions::regression).flag, asked, false);
  RowTask::read_data(settings);
  if (!asked && settings.is_new()) expect_classes(data());
  if (is_regression_) scale_ = scale_of(rows(Split::train));
}

// A run records the columns' names once they are known, so a resume may give them in another way.
TableFormat Classification::resolve_format(RunSettings& settings) const {
  const auto earlier = [&](const std::string& key) {
    return settings.earlier<std::string>(key).value_or("");
  };
  TableFormat format = options().format;
  if (format.label_column.empty()) format.label_column = earlier(kLabelSetting);
  for (std::size_t i = 0; options().format.text_columns.empty() && !earlier(text_setting(i)).empty(); ++i)
    format.text_columns.push_back(earlier(text_setting(i)));
  format.label_order = resolve_label_order(settings);
  return format;
}

std::vector<LabelledText> Classification::read(const Source& source, Reading& reading) const {
  return read_class_table(source, is_regression_, reading);
}

HoldOutRule Classification::hold_out_rule() const { return adaptive_hold_out(data().rows()); }

Strata Classification::strata() const {
  Strata strata{.are_amounts = is_regression_};
  for (const LabelledText& row : rows(Split::all)) strata.targets.push_back(row.target);
  return strata;
}

EncoderChoice Classification::choose_encoder(Language language, const EncoderLoader& load,
                                             const TrainingOptions& training) {
  return choose_classifying_encoder(data(), language, load, training);
}

// The probe's figures stand for the tuned model's only where tuning changes little: for an embedding model,
// on few rows, and by the default recipe.
bool Classification::can_cross_validate(const RunSettings& settings, const StartingModel& start) const {
  const Recipe& given = settings.options().recipe;
  const TrainerOptions& trainer = settings.options().trainer;
  const bool is_default = !given.steps && !given.epochs && !given.learning_rate && !trainer.find_rate &&
                          !given.optimizer && options().validation.empty() && !options().validation_fraction;
  const bool watches_validation = trainer.validate_every > 0 || trainer.monitor;
  return has_few_rows(data()) && folds_of(data().train, kFolds).size() > 1 && !is_regression_ &&
         !data().has_pairs() && needs_probe_ && models::are_known(start.modules) && start.labels.empty() &&
         start.seen.is_whole() && start.model.head.sequence_length == 0 && !is_tiny(start.model.config) &&
         is_default && !watches_validation;
}

TaskPlan Classification::prepare(RunSettings& settings, StartingModel& start) {
  // A table's run has no task in its record, whichever of the two names it was given.
  settings.fix(option_of(&FinetuneOptions::task).flag, "");
  settings.fix(option_of(&FinetuneOptions::regression).flag, is_regression_);
  settings.fix(kLabelSetting, formats::folded(head().label_column));
  for (std::size_t i = 0; i < head().text_columns.size(); ++i)
    settings.fix(text_setting(i), formats::folded(head().text_columns[i]));
  settings.decide<std::string>(decision::kRecipe, "adaptive");
  calibrates_ = settings.decide(decision::kCalibration, true) && !is_regression_;

  const models::Config& config = start.model.config;
  adapt_head(start, settings.decide(decision::kMeanHead, true));
  uses_names_ =
      settings.decide(decision::kClassNames, X("NAMES", 1) > 0) && !is_regression_ && !data().has_pairs();
  bool refits = false;
  if (settings.decide(decision::kCrossValidation, can_cross_validate(settings, start))) {
    train_on_all_rows(settings, start);
    folds_ = folds_of(data().train, kFolds);
  } else {
    refits = hold_out(settings, start);
  }
  const auto is_known = [&](const LabelledText& row) { return start.seen.contains(input_of(row)); };
  knows_rows_ = settings.decide(decision::kUnseenRows, true) && std::ranges::any_of(data().train, is_known);
  probe_scale_ = settings.decide(decision::kProbeScale, X("HS", probe_scale(data())));
  if (pooling_ == Pooling::mean) {
    head_dropout_ = settings.resolve(decision::kHeadDropout, settings.options().recipe.dropout,
                                     config.classifier_dropout.value_or(is_regression_ ? 0 : kClassDropout));
  }
  return {.recipe = adaptive_recipe(config, data()),
          .monitor = is_regression_ ? Monitor() : Monitor{"val_macro_f1", Goal::maximize},
          .new_head = pooling_ == Pooling::mean ? head_scope_ : "",
          .head_rate_factor = X("HEAD", kHeadRateFactor),
          .has_initial_head = needs_probe_,
          .refits = refits,
          .reads_windows = true,
          .frozen_layers = default_frozen_layers(config)};
}

std::vector<std::int64_t> Classification::row_lengths(const models::SavedModel& start) const {
  return SequenceExamples(rows(Split::all), start).lengths();
}

// The model's own head stays only for the same labels.
void Classification::adapt_head(StartingModel& start, bool may_read_mean) {
  models::SavedModel& model = start.model;
  const bool same_labels = has_sequence_head(model) &&
                           model.head.problem_type != models::kMultiLabelProblem &&
                           Labels(model.head.labels).are_same_as(Labels(head().labels));
  if (same_labels && (may_read_mean || !start.head_reads_mean)) {
    scale_.inverse().fold_into(model);
    pooling_ = start.head_reads_mean ? Pooling::mean : Pooling::cls;
  } else {
    pooling_ = replace_head(model, may_read_mean);
    needs_probe_ = pooling_ == Pooling::mean;
  }
  head_scope_ = family_of(model.config).names.classifier;
  model.head = head();
  model.head.architecture = sequence_architecture(model.config);
  model.head.problem_type = data().is_regression() ? "regression" : "single_label_classification";
}

void Classification::on_resolved(const models::SavedModel& start, const TrainingOptions& training) {
  if (needs_probe_) untrained_ = start;
  training_ = training;
}

// The runs of a search share one probe.
void Classification::on_examples(const RunExamples& examples) {
  if (!untrained_ || probe_) return;
  probe_.emplace(examples, data(), uses_names_ ? name_directions(*untrained_, training_) : std::nullopt,
                 training_);
}

std::unique_ptr<TaskDataset> Classification::dataset(Split split, const models::SavedModel& start) {
  return examples_of(rows(split), rows(Split::all), start);
}

Model Classification::build(Parameters& parameters, const models::Config& config) const {
  return {SequenceModel(parameters.root(), config, data().outputs(), scale_, pooling_, head_dropout_)};
}

NamedArrays Classification::initial_head(Split split) {
  LinearHead probe = split == Split::all ? probe_->head_for_all_rows() : probe_->head_for_training_rows();
  for (Array* values : {&probe.weight, &probe.bias}) {
    for (float& value : values->mutable_values<float>()) value *= static_cast<float>(probe_scale_);
  }
  return {{head_scope_ + ".weight", probe.weight}, {head_scope_ + ".bias", probe.bias}};
}

void Classification::finish_model(models::SavedModel& model) const {
  scale_.fold_into(model);
  if (pooling_ == Pooling::mean) add_mean_head(model);
}

// The tuned head gets the temperature that suits the probe, less half of what tuning has driven its logits
// apart.
Correction Classification::calibrate_by_folds(const TunedModels& models, bool is_first_worker) {
  const std::vector judged = probe_->cross_validate(folds_);
  const double probe_spread = spread(probe_->logits(Split::train));
  if (!is_first_worker) return {};
  Calibration calibration = tasks::calibrate(of_known_classes(judged), data().class_sizes());
  fold_answers_.resize(data().train.size());
  for (const Probe::Judged& each : judged) fold_answers_[each.row] = calibration.answer(each.result.logits);
  const std::vector tuned = held_out_logits(Classifier(models.validated, models.inference), data().train);
  calibration.scale *= std::pow(probe_spread / spread(tuned), X("POW", 0.5));
  return [calibration](models::SavedModel& model) { calibration.fold_into(model); };
}

Correction Classification::calibrate(const TunedModels& models, bool is_first_worker) {
  constexpr std::size_t kFewHeldRows = 100;
  constexpr double kDeviationFromProbe = 0.3;
  if (division().is_cross_validated) return calibrate_by_folds(models, is_first_worker);
  if (!calibrates_ || data().validation.empty()) return {};
  // A few held-out rows say little. Tuning on so small a table leaves the model near its probe, which can be
  // tried on every row, unless the encoder knows some of them.
  ScalePrior prior;
  std::optional<double> probe_spread;
  if (probe_ && !knows_rows_ && data().validation.size() < kFewHeldRows &&
      data().train.size() < 5 * kFewHeldRows) {
    const std::vector judged = probe_->cross_validate(folds_of(rows(Split::all), 4, false));
    prior = {fit_scale(of_known_classes(judged)), kDeviationFromProbe};
    probe_spread = spread(probe_->logits(Split::validation));
  }
  if (!is_first_worker) return {};
  const std::vector held = held_out_logits(Classifier(models.validated, models.inference), data().validation);
  // Tuning drives the logits apart, partly by learning and partly by memorizing. Half of that is undone.
  if (probe_spread) prior.scale *= std::sqrt(*probe_spread / spread(held));
  const Calibration calibration = tasks::calibrate(held, data().class_sizes(), prior);
  return [calibration](models::SavedModel& model) { calibration.fold_into(model); };
}

Assessment Classification::assess(const TunedModels& models) const {
  std::vector<Outcome> outcomes;
  const Classifier classifier(models.validated, models.inference);
  TaskData judged = data();
  if (division().is_cross_validated) judged.validation = judged.train;
  Evaluation validation = division().is_cross_validated
                              ? evaluate_answers(classifier, judged.validation, fold_answers_, outcomes)
                              : evaluate_texts(classifier, judged.validation, &outcomes);
  const std::vector<std::string> unpredicted = unpredicted_classes(
      judged, outcomes,
      [&](std::span<const Text> texts) { return Classifier(models.saved, models.inference)(texts); });
  if (!beats_baseline(judged, outcomes)) validation.warnings.push_back(baseline_warning(judged));
  if (!unpredicted.empty()) validation.warnings.push_back(unpredicted_warning(unpredicted));
  if (untrained_ && is_regression_ && judged.has_pairs()) {
    const Embedder embedder(*untrained_, {}, models.inference);
    std::ranges::copy(cosine_warnings(judged, embedder, validation.metrics.at("spearman")),
                      std::back_inserter(validation.warnings));
  }

  if (!folds_.empty()) {
    // Tuning moves a model a few points from its probe, which no number of rows can tell.
    const Estimate plain = validation.estimate.value();
    validation.estimate = accuracy_estimate(plain.value, std::min(validation.examples, kFewRows));
  }
  const Baseline baseline = baseline_of(judged, folds_, models.inference.stop);
  return conclude({validation, baseline, summary_of(validation, baseline, !folds_.empty()),
                   report_sections(validation, judged, outcomes)});
}

}  // namespace levin::tasks
