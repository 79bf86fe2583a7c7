// A table's classifier that is also given the names of its classes, or texts that have no labels.

#include <algorithm>

#include "models/heads.hpp"
#include "models/mean_head.hpp"
#include "tasks/classification/class_names.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/pseudo_labels.hpp"
#include "tasks/classification/unlabelled.hpp"

namespace levin::tasks {
namespace {

void add_difference(Array& sum, const Array& after, const Array& before) {
  const std::span values = sum.mutable_values<float>();
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] += after.values<float>()[i] - before.values<float>()[i];
}

/// The model is tuned as it would be without the texts, which then move only its head. So no pseudo-label
/// reaches the encoder, or the folds that give a small table its figure.
class WithUnlabelled final : public Classification {
 public:
  using Classification::Classification;

  void read_data(RunSettings& settings) override {
    classes_ = class_names_in(options());
    Classification::read_data(settings);
    if (data().is_regression())
      refuse("`labels` and `unlabelled` are for classes, and this run learns amounts");
    if (!classes_.names.empty()) match_names();
    if (options().unlabelled.empty()) return;
    if (data().has_pairs()) refuse("`unlabelled` is for single texts, and `train` has pairs");
    Reading reading{.head = head()};
    unlabelled_ = read_unlabelled(options().unlabelled, options().format, rows(Split::all), reading);
    tell_of(reading, settings.options());
  }

  TaskPlan prepare(RunSettings& settings, StartingModel& start) override {
    fix_inputs(settings, classes_, unlabelled_);
    // Only a head on the mean can be moved, so another tool's head gives way to a new one.
    if (!unlabelled_.empty() && !start.head_reads_mean) replace_head(start.model, true);
    return Classification::prepare(settings, start);
  }

  void on_resolved(const models::SavedModel& start, const TrainingOptions& training) override {
    Classification::on_resolved(start, training);
    alone_ = training;
    alone_.trainer.workers = nullptr;
    if (!unlabelled_.empty()) frozen_ = start;
  }

  Correction calibrate(const TunedModels& models, bool is_first_worker) override {
    Correction calibration = Classification::calibrate(models, is_first_worker);
    if (!is_first_worker || unlabelled_.empty()) return calibration;
    models::SavedModel tuned = models.validated;
    if (calibration) calibration(tuned);
    if (!remove_mean_head(tuned))
      refuse("a {} model cannot learn from `unlabelled`", tuned.config.model_type);
    const LinearHead before{classifier_weight(tuned), classifier_bias(tuned)};
    for (models::SavedModel* model : {&tuned, &*frozen_})
      take_scope(*model, family_of(tuned.config).names.classifier);
    const std::optional<LinearHead> after = refined(before, tuned);
    if (!after) {
      tell_of({.warnings =
                   {"the texts without labels (`unlabelled`) were not used, as their classes do not resemble "
                    "the labelled rows. They may be of another kind, or too few"}},
              alone_);
      return calibration;
    }
    return [=](models::SavedModel& model) {
      if (calibration) calibration(model);
      remove_mean_head(model);
      add_difference(classifier_weight(model), after->weight, before.weight);
      add_difference(classifier_bias(model), after->bias, before.bias);
      add_mean_head(model);
    };
  }

  Assessment assess(const TunedModels& models) const override {
    Assessment assessment = Classification::assess(models);
    if (!unlabelled_.empty() && division().is_cross_validated)
      assessment.summary +=
          "\nThe figure is from the labelled rows alone, without what the unlabelled texts add.";
    return assessment;
  }

 private:
  void match_names() {
    const Labels found(head().labels);
    const std::vector<std::int64_t> sizes = data().class_sizes();
    std::vector<std::string> others = head().labels;
    descriptions_.resize(others.size());
    for (std::size_t i = 0; i < classes_.names.size(); ++i) {
      if (!head().none_label.empty() && Labels({head().none_label}).find(classes_.names[i])) continue;
      const std::optional<int> id = found.find(classes_.names[i]);
      if (!id || sizes[*id] == 0) {
        refuse(
            "`train` has no row of the class \"{:.60}\"; label a few, or start from the names without "
            "`train`",
            classes_.names[i]);
      }
      descriptions_[*id] = classes_.descriptions[i];
      std::erase(others, head().labels[*id]);
    }
    if (!others.empty()) refuse("`train` has classes that are not among `labels`: {}", quoted_list(others));
  }

  // The validation rows are not among those that the head is fitted on.
  std::optional<LinearHead> refined(const LinearHead& head, const models::SavedModel& tuned) const {
    std::vector<LabelledText> texts = unlabelled_;
    std::vector<int> labels;
    const LabelledTexts train = data().train;
    for (std::int64_t i = 0; i < std::min(std::ssize(train), kProbeRows); ++i) {
      texts.push_back(train[random::shuffled_index(0, i, std::ssize(train))]);
      labels.push_back(static_cast<int>(texts.back().target));
    }
    const int threads = alone_.trainer.accelerator.threads;
    std::vector<Array> features = features_of(texts, *frozen_, alone_);
    LinearHead probe = fit_linear_head(std::span(features).last(labels.size()),
                                       std::vector<Array>(labels.begin(), labels.end()), data().outputs(),
                                       threads, name_directions(*frozen_, alone_, descriptions_));
    return learn_from_texts({features_of(texts, tuned, alone_), head},
                            {std::move(features), std::move(probe)}, labels, threads, alone_.stop);
  }

  ClassNames classes_;
  std::vector<LabelledText> unlabelled_;
  std::optional<models::SavedModel> frozen_;  // The encoder as it was before tuning.
  TrainingOptions alone_;                     // For a pass on the first worker.
};

}  // namespace

std::unique_ptr<Task> create_task_with_unlabelled(const FinetuneOptions& options) {
  return std::make_unique<WithUnlabelled>(options);
}

}  // namespace levin::tasks
