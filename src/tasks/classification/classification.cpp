#include "tasks/classification/classification.hpp"

#include <algorithm>
#include <cmath>

#include "formats/cells.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/classification/class_names.hpp"
#include "tasks/classification/comparison.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/tables/label_lists.hpp"

namespace levin::tasks {
namespace {

constexpr const char* kLabelSetting = "--label-column";
constexpr const char* kNoneSetting = "--none-label";

std::string text_setting(std::size_t index) {
  if (index < 2) return index == 0 ? "--text-column" : "second --text-column";
  return fmt::format("field {} ({})", index + 1, text_setting(0));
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

// A few rows with two labels may be slips, which only get a warning.
void expect_one_label_for_a_text(const TaskData& data) {
  constexpr std::int64_t kRowsToASlip = 20;
  const std::vector<std::string>& names = data.head.labels;
  if (are_tags(names) && std::ranges::count(names, "O") > 0) {
    refuse(
        "the column \"{}\" holds the tags of words; use `task = tagging`, or `task = classification` if each "
        "is a class",
        data.head.label_column);
  }
  const std::optional<char> mark = separator_of({names.begin(), names.end()});
  if (!mark) return;
  const std::vector<std::int64_t> sizes = data.class_sizes();
  std::int64_t joined_rows = 0;
  std::string example;
  for (std::size_t id = 0; id < names.size(); ++id) {
    if (names[id].find(*mark) == std::string::npos) continue;
    joined_rows += sizes[id];
    example = names[id];
  }
  if (kRowsToASlip * joined_rows < std::ssize(data.train)) return;
  refuse(
      "the column \"{}\" joins several labels, as in \"{:.60}\"; use `task = multi-label`, or `task = "
      "classification` if each is a class",
      data.head.label_column, example);
}

}  // namespace

void Classification::read_data(RunSettings& settings) {
  const std::optional<bool> asked =
      options().task.empty() ? options().regression : options().task == "regression";
  is_regression_ = settings.resolve(option_of(&FinetuneOptions::regression).flag, asked, false);
  RowTask::read_data(settings);
  if (!asked && settings.is_new()) {
    expect_classes(data());
    expect_one_label_for_a_text(data());
  }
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
  if (format.none_label.empty()) format.none_label = earlier(kNoneSetting);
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

std::optional<AuditTable> Classification::audit_table(std::size_t most_rows) const {
  if (is_regression_) return std::nullopt;
  return table_to_audit(most_rows, false,
                        [](const LabelledText& row) { return std::vector{static_cast<int>(row.target)}; });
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
                          !given.optimizer && !given.weight_decay && !given.dropout;
  const bool watches_validation = trainer.validate_every > 0 || trainer.monitor;
  const bool has_seen_none = start.seen.is_whole() && start.seen.hashes().empty();
  const bool has_good_probe = needs_probe_ && models::are_known(start.modules) &&
                              !is_tiny(start.model.config) && !is_regression_ && !data().has_pairs();
  return is_default && !watches_validation && has_seen_none && has_good_probe && has_few_rows(data()) &&
         folds_of(data().train, keys_of(data().train, start.model.tokenizer), kFolds).size() > 1;
}

TaskPlan Classification::prepare(RunSettings& settings, StartingModel& start) {
  // A table's run has no task in its record, whichever of the two names it was given.
  settings.fix(option_of(&FinetuneOptions::task).flag, "");
  settings.fix(option_of(&FinetuneOptions::regression).flag, is_regression_);
  settings.fix(kLabelSetting, formats::folded(head().label_column));
  for (std::size_t i = 0; i < head().text_columns.size(); ++i)
    settings.fix(text_setting(i), formats::folded(head().text_columns[i]));
  if (!head().none_label.empty()) {
    Checksum rows;
    for (const Text& text : none_texts()) rows.add(to_hex(row_hash(text)));
    settings.fix(kNoneSetting, head().none_label);
    settings.fix("rows of no class", to_hex(rows.value()));
  }
  settings.decide<std::string>(decision::kRecipe, "adaptive");
  calibrates_ = settings.decide(decision::kCalibration, true) && !is_regression_;

  const models::Config& config = start.model.config;
  adapt_head(start, settings.decide(decision::kMeanHead, true));
  uses_names_ = settings.decide(decision::kClassNames, true) && !is_regression_ && !data().has_pairs();
  bool refits = false;
  const bool sets_rows_aside = !options().validation.empty() || options().validation_fraction;
  if (settings.resolve(decision::kCrossValidation, sets_rows_aside ? std::optional(false) : std::nullopt,
                       can_cross_validate(settings, start))) {
    train_on_all_rows(settings, start);
    folds_ = folds_of(data().train, keys_of(data().train, start.model.tokenizer), kFolds);
  } else {
    refits = hold_out(settings, start);
  }
  const auto is_known = [&](const LabelledText& row) { return start.seen.contains(input_of(row)); };
  knows_rows_ = settings.decide(decision::kUnseenRows, true) && std::ranges::any_of(data().train, is_known);
  probe_scale_ = settings.decide(decision::kProbeScale, probe_scale(data()));
  if (pooling_ == Pooling::mean) {
    head_dropout_ = settings.resolve(decision::kHeadDropout, settings.options().recipe.dropout,
                                     config.classifier_dropout.value_or(is_regression_ ? 0 : kClassDropout));
  }
  return {.recipe = adaptive_recipe(config, data()),
          .monitor = is_regression_ ? Monitor() : Monitor{"val_macro_f1", Goal::maximize},
          .new_head = pooling_ == Pooling::mean ? head_scope_ : "",
          .head_rate_factor = kHeadRateFactor,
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
  probe_.emplace(examples, data(),
                 uses_names_ ? name_directions(*untrained_, training_, descriptions_) : std::nullopt,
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
  probe.scale(static_cast<float>(probe_scale_));
  return {{head_scope_ + ".weight", probe.weight}, {head_scope_ + ".bias", probe.bias}};
}

void Classification::finish_model(models::SavedModel& model) const {
  scale_.fold_into(model);
  if (pooling_ == Pooling::mean) add_mean_head(model);
}

}  // namespace levin::tasks
