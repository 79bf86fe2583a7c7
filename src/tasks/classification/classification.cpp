#include "tasks/classification/classification.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "core/random.hpp"
#include "formats/cells.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "tasks/classification/diagnosis.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/classification/report_sections.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kLabelSetting = "--label-column";
constexpr std::array kTextSettings{"--text-column", "second --text-column"};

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
  const auto earlier = [&](const char* key) { return settings.earlier<std::string>(key).value_or(""); };
  TableFormat format = options().format;
  if (format.label_column.empty()) format.label_column = earlier(kLabelSetting);
  for (const char* key : kTextSettings) {
    if (options().format.text_columns.empty() && !earlier(key).empty())
      format.text_columns.push_back(earlier(key));
  }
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

TaskPlan Classification::prepare(RunSettings& settings, StartingModel& start) {
  // A table's run has no task in its record, whichever of the two names it was given.
  settings.fix(option_of(&FinetuneOptions::task).flag, "");
  settings.fix(option_of(&FinetuneOptions::regression).flag, is_regression_);
  settings.fix(kLabelSetting, formats::folded(head().label_column));
  for (std::size_t i = 0; i < head().text_columns.size(); ++i)
    settings.fix(kTextSettings.at(i), formats::folded(head().text_columns[i]));
  settings.decide<std::string>(decision::kRecipe, "adaptive");
  calibrates_ = settings.decide(decision::kCalibration, true) && !is_regression_;

  const models::Config& config = start.model.config;
  adapt_head(start, settings.decide(decision::kMeanHead, true));
  const bool refits = hold_out(settings, start);
  const auto is_known = [&](const LabelledText& row) { return start.seen.contains(input_of(row)); };
  knows_rows_ = settings.decide(decision::kUnseenRows, true) && std::ranges::any_of(data().train, is_known);
  if (pooling_ == Pooling::mean) {
    head_dropout_ = settings.resolve(decision::kHeadDropout, settings.options().recipe.dropout,
                                     config.classifier_dropout.value_or(is_regression_ ? 0 : kClassDropout));
  }
  return {.recipe = adaptive_recipe(config, data()),
          .monitor = is_regression_ ? Monitor() : Monitor{"val_macro_f1", Goal::maximize},
          .new_head = pooling_ == Pooling::mean ? head_scope_ : "",
          .head_rate_factor = kHeadRateFactor,
          .has_initial_head = needs_probe_,
          .refits = refits};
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

// The runs of a search share one probe.
void Classification::on_resolved(const models::SavedModel& start, const TrainingOptions& training) {
  if (needs_probe_ && !probe_) probe_.emplace(start, data(), training);
  if (needs_probe_ && is_regression_ && data().has_pairs()) untrained_ = start;
}

std::unique_ptr<TaskDataset> Classification::dataset(Split split, const models::SavedModel& start) {
  return examples_of(rows(split), start);
}

Model Classification::build(Parameters& parameters, const models::Config& config) const {
  return {SequenceModel(parameters.root(), config, data().outputs(), scale_, pooling_, head_dropout_)};
}

NamedArrays Classification::initial_head(Split split) {
  const LinearHead probe =
      split == Split::all ? probe_->head_for_all_rows() : probe_->head_for_training_rows();
  return {{head_scope_ + ".weight", probe.weight}, {head_scope_ + ".bias", probe.bias}};
}

void Classification::finish_model(models::SavedModel& model) const {
  scale_.fold_into(model);
  if (pooling_ == Pooling::mean) add_mean_head(model);
}

Correction Classification::calibrate(const TunedModels& models, bool is_first_worker) {
  constexpr std::size_t kFewRows = 100;
  constexpr double kDeviationFromProbe = 0.3;
  if (!calibrates_ || data().validation.empty()) return {};
  // A few held-out rows say little. Tuning on so small a table leaves the model near its probe, which can be
  // tried on every row, unless the encoder knows some of them.
  ScalePrior prior;
  std::optional<double> probe_spread;
  if (probe_ && !knows_rows_ && data().validation.size() < kFewRows && data().train.size() < 5 * kFewRows) {
    prior = {fit_scale(probe_->cross_validate()), kDeviationFromProbe};
    probe_spread = spread(probe_->validate());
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
  Evaluation validation =
      evaluate_texts(Classifier(models.validated, models.inference), data().validation, &outcomes);
  const std::vector<std::string> unpredicted = unpredicted_classes(
      data(), outcomes,
      [&](std::span<const Text> texts) { return Classifier(models.saved, models.inference)(texts); });
  if (!beats_baseline(data(), outcomes)) validation.warnings.push_back(baseline_warning(data()));
  if (!unpredicted.empty()) validation.warnings.push_back(unpredicted_warning(unpredicted));
  if (untrained_) {
    const Embedder embedder(*untrained_, {}, models.inference);
    std::ranges::copy(cosine_warnings(data(), embedder, validation.metrics.at("spearman")),
                      std::back_inserter(validation.warnings));
  }

  const Baseline baseline = baseline_of(data(), models.inference.stop);
  return conclude({validation, baseline, summary_of(validation, baseline),
                   report_sections(validation, data(), outcomes)});
}

}  // namespace levin::tasks
