// A classifier from the names of its classes, and texts that have no labels.

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "core/number_text.hpp"
#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "tasks/classification/calibration.hpp"
#include "tasks/classification/class_names.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/classification/report_sections.hpp"
#include "tasks/classification/scope_fitting.hpp"
#include "tasks/classification/self_training.hpp"
#include "tasks/classification/unlabelled.hpp"
#include "tasks/driver/default_recipe.hpp"
#include "tasks/driver/report_parts.hpp"
#include "tasks/heads/sequence_examples.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

constexpr std::size_t kLeastTexts = 20;
constexpr int kCopiesOfAName = 4;

// Half of the least that would give one of the `rows` to the class `id`.
double room_to_raise(int id, std::span<const HeldOutLogits> rows) {
  double least = HUGE_VAL;
  for (const HeldOutLogits& row : rows)
    least = std::min<double>(least, std::ranges::max(row.logits) - row.logits[id]);
  return least / 2;
}

/// The names and all texts give the head, which labels some of the texts. The encoder is tuned on those, and
/// on the names themselves, or it would unlearn a class that no text has.
class FromNames final : public FileTask {
 public:
  using FileTask::FileTask;

  void read_data(RunSettings& settings) override {
    if (!options().validation.empty() || options().validation_fraction || options().rates.size() > 1)
      refuse("without `train` nothing is validated; give labelled rows as `train`, or to `levin evaluate`");
    classes_ = class_names_in(options());
    if (classes_.names.empty()) refuse("`unlabelled` needs the names of the classes (`labels`), or `train`");
    if (classes_.names.size() < 2) refuse("a classifier needs two or more `labels`");
    if (options().unlabelled.empty())
      refuse("`labels` needs texts to learn from: give `unlabelled` or `train`, or use `levin predict`");
    if (!options().format.none_label.empty())
      refuse(
          "`none_label` needs rows with that label in `train`; a model from names can `abstain` without any");
    for (std::size_t id = 0; id < classes_.names.size(); ++id) {
      if (!class_text(classes_.names[id], classes_.descriptions[id]).empty()) continue;
      refuse("the name \"{:.60}\" has no word to learn from; describe its class in `labels_file`",
             classes_.names[id]);
    }
    Reading reading;
    texts_ = read_unlabelled(options().unlabelled, resolve_format(settings), {}, reading);
    tell_of(reading, settings.options());
    if (texts_.size() < kLeastTexts) {
      refuse(
          "`unlabelled` has only {} to learn from; give {} or more, or use `levin predict` with the `labels`",
          counted(std::ssize(texts_), "different text"), kLeastTexts);
    }
    rows_.assign(sampled_texts().begin(), sampled_texts().end());
    for (int copy = 0; copy < kCopiesOfAName; ++copy) {
      for (std::size_t id = 0; id < classes_.names.size(); ++id)
        rows_.push_back(
            {{class_text(classes_.names[id], classes_.descriptions[id])}, static_cast<double>(id)});
    }
    head_ = reading.head;
    head_.labels = classes_.names;
    if (data().has_pairs()) refuse("names cannot classify pairs of texts; name one column in `text_columns`");
  }

  bool classifies_single_texts() const override { return true; }
  Purpose purpose() const override { return purpose_of(data()); }

  std::vector<Text> sample_of_texts() const override {
    std::vector<Text> sample;
    for (const LabelledText& row : sampled_texts()) sample.push_back(row.text);
    return sample;
  }

  EncoderChoice choose_encoder(Language language, const EncoderLoader& /*load*/,
                               const TrainingOptions& /*training*/) override {
    return plain_choice(language, data().outputs() >= kManyClasses ? kIntentEncoder : kClassifyingEncoder);
  }

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    settings.fix(option_of(&FinetuneOptions::task).flag, "");
    fix_inputs(settings, classes_, texts_);
    models::SavedModel& model = start.model;
    if (replace_head(model, true) != Pooling::mean)
      refuse("a {} model cannot learn from `labels`", model.config.model_type);
    model.head = head_;
    model.head.architecture = sequence_architecture(model.config);
    model.head.problem_type = "single_label_classification";
    head_scope_ = family_of(model.config).names.classifier;
    watch_coverage(
        sampled_texts().size(), [&](std::size_t row) { return texts_[row].text; }, model.tokenizer);
    set_division({.note = "The model learns from names alone, so its score is unknown until some rows are "
                          "labelled. Then measure it with levin evaluate."},
                 false, settings);
    Recipe recipe = adaptive_recipe(model.config, data());
    recipe.epochs = 1;
    return {.recipe = recipe,
            .new_head = head_scope_,
            .head_rate_factor = kHeadRateFactor,
            .has_initial_head = true,
            .reads_windows = true,
            .frozen_layers = default_frozen_layers(model.config)};
  }

  std::vector<std::int64_t> row_lengths(const models::SavedModel& start) const override {
    return SequenceExamples(rows_, start).lengths();
  }

  void on_resolved(const models::SavedModel& start, const TrainingOptions& training) override {
    untrained_ = start;
    training_ = training;
  }

  // The texts' targets are still 0, and so a run's fingerprint does not depend on how its processor rounds.
  // The examples refer to the rows, and get their pseudo-labels by `on_examples`.
  std::unique_ptr<TaskDataset> dataset(Split split, const models::SavedModel& start) override {
    return examples_of(split == Split::validation ? LabelledTexts() : rows_, rows_, start);
  }

  Model build(Parameters& parameters, const models::Config& config) const override {
    return {SequenceModel(parameters.root(), config, data().outputs(), {}, Pooling::mean, kClassDropout)};
  }

  void on_examples(const RunExamples& /*examples*/) override {
    const std::optional<Array> names = name_directions(*untrained_, training_, classes_.descriptions);
    if (!names) refuse("the `labels` all have the same words; describe their classes in `labels_file`");
    const std::vector<Array> features = features_of(texts_, *untrained_, training_);
    const std::vector<Array> of_names =
        features_of(LabelledTexts(rows_).last(classes_.names.size()), *untrained_, training_);
    untrained_.reset();
    probe_ = with_spread(learn_from_names(of_names, *names, features), features, wanted_spread());
    for (std::size_t row = 0; row < sampled_texts().size(); ++row)
      rows_[row].target = probe_.likeliest(features[row]);
    const std::vector<std::int64_t> sizes = class_sizes(probe_, features);
    absent_ = absent_classes(sizes);
    tell_of_sizes(sizes);
  }

  NamedArrays initial_head(Split /*split*/) override {
    return {{head_scope_ + ".weight", probe_.weight}, {head_scope_ + ".bias", probe_.bias}};
  }

  void finish_model(models::SavedModel& model) const override { add_mean_head(model); }

  // Tuning on its own labels has made the model surer than it has reason to be, and has lowered the classes
  // that the texts lack.
  Correction calibrate(const TunedModels& models, bool is_first_worker) override {
    constexpr std::size_t kEnoughRows = 100;
    if (!is_first_worker) return {};
    std::vector<Text> texts = sample_of_texts();
    texts.resize(std::min(texts.size(), kEnoughRows));
    std::vector<HeldOutLogits> rows;
    for (Logits& logits : Classifier(models.validated, models.inference).logits(texts))
      rows.push_back({std::move(logits.values)});
    Calibration calibration{wanted_spread() / spread(rows), std::vector<double>(classes_.names.size())};
    for (const int id : absent_) calibration.shifts[id] = room_to_raise(id, rows);
    return [calibration](models::SavedModel& model) { calibration.fold_into(model); };
  }

  // The texts that the encoder was not tuned on set the cut.
  NamedArrays fit_scope(const TunedModels& models) const override {
    return tasks::fit_scope(models,
                            {head_, LabelledTexts(rows_).first(sampled_texts().size()),
                             LabelledTexts(texts_).subspan(sampled_texts().size())},
                            {});
  }

  Assessment assess(const TunedModels& /*models*/) const override { fail("there are no rows to assess"); }

 private:
  // A sample, since tuning on a text takes far longer than encoding it. The texts are in no order.
  LabelledTexts sampled_texts() const {
    constexpr std::size_t kRows = 500;
    constexpr std::size_t kRowsOfAClass = 20;
    const std::size_t wanted = std::max(kRows, kRowsOfAClass * classes_.names.size());
    return LabelledTexts(texts_).first(std::min(wanted, texts_.size()));
  }

  // Without labels, these counts are the only sign that a name has caught the wrong texts, or none.
  void tell_of_sizes(std::span<const std::int64_t> sizes) {
    constexpr int kShown = 20;
    std::vector<std::string> shown;
    for (const int id : best_of(std::vector<double>(sizes.begin(), sizes.end()), kShown))
      shown.push_back(fmt::format("\"{:.60}\" {}", classes_.names[id], sizes[id]));
    Reading reading{.notes = {fmt::format("Texts that were given each class: {}{}", fmt::join(shown, ", "),
                                          sizes.size() > kShown ? ", and so on" : "")}};
    std::vector<std::string> absent;
    absent.reserve(absent_.size());
    for (const int id : absent_) absent.push_back(classes_.names[id]);
    if (!absent.empty()) {
      reading.warnings.push_back(
          fmt::format("next to no text was given {}, so the model has only the name to go by. If there are "
                      "such texts, describe the class (`labels_file`)",
                      quoted_list(absent)));
    }
    tell_of(reading, training_);
  }

  // Of the logits. No row can calibrate the scores, and with this the top ones are near a usual accuracy.
  float wanted_spread() const { return std::pow(static_cast<float>(classes_.names.size()), 0.2F); }

  TaskData data() const { return {head_, rows_}; }

  ClassNames classes_;
  std::vector<LabelledText> texts_;
  std::vector<LabelledText> rows_;  // To tune on: the sampled texts, and then the names.
  models::HeadInfo head_;
  std::string head_scope_;
  std::optional<models::SavedModel> untrained_;
  TrainingOptions training_;
  LinearHead probe_;
  std::vector<int> absent_;  // The classes that the texts lack.
};

}  // namespace

std::unique_ptr<Task> create_task_from_names(const FinetuneOptions& options) {
  return std::make_unique<FromNames>(options);
}

}  // namespace levin::tasks
