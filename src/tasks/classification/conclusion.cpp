// The members of `Classification` that follow its training: calibrating the model, and judging it.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "core/fail.hpp"
#include "core/random.hpp"
#include "tasks/classification/classification.hpp"
#include "tasks/classification/diagnosis.hpp"
#include "tasks/classification/recipe.hpp"
#include "tasks/classification/report_sections.hpp"
#include "tasks/classification/scope_fitting.hpp"
#include "tasks/heads/estimate.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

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

// The folds share most of their training rows, so their errors are alike and count as fewer rows (Bates,
// Hastie and Tibshirani, 2023). And tuning moves a model a few points from its probe, which no number of rows
// can tell.
std::int64_t worth_of_folds(std::int64_t rows) { return std::min((rows + 1) / 2, kFewRows); }

// The refit may gain as much as a usual learning curve does, on which errors fall by a power of the rows.
double after_refit(double accuracy, const TaskData& data) {
  constexpr double kPower = 0.3;
  const double share = static_cast<double>(data.train.size()) / static_cast<double>(data.rows());
  return 1 - (1 - accuracy) * std::pow(share, kPower);
}

}  // namespace

// The tuned head's logits are made as far apart as those of the calibrated probe.
Correction Classification::calibrate_by_folds(const TunedModels& models, bool is_first_worker) {
  const std::vector judged = probe_->cross_validate(folds_);
  const std::vector untuned = probe_->logits(Split::train);
  if (!is_first_worker) return {};
  Calibration calibration = tasks::calibrate(of_known_classes(judged), data().class_sizes());
  fold_answers_.resize(data().train.size());
  for (const Probe::Judged& each : judged) fold_answers_[each.row] = calibration.answer(each.result.logits);
  const std::vector tuned = held_out_logits(Classifier(models.validated, models.inference), data().train);
  // The figures are the probe's, and must not pass for those of a model that tuning has wrecked.
  constexpr double kMostLoss = 0.25;
  if (accuracy_of(tuned) < accuracy_of(untuned) - kMostLoss)
    fail(
        "tuning has made the model worse on its own rows; try a lower rate (`recipe.learning_rate`) and "
        "`start_over`");
  calibration.scale *= spread(untuned) / spread(tuned);
  return [calibration](models::SavedModel& model) { calibration.fold_into(model); };
}

Correction Classification::calibrate(const TunedModels& models, bool is_first_worker) {
  constexpr std::size_t kFewHeldRows = 100;
  constexpr double kDeviationFromProbe = 0.3;
  if (!folds_.empty()) return calibrate_by_folds(models, is_first_worker);
  if (!calibrates_ || data().validation.empty()) return {};
  // A few held-out rows say little. Tuning on so small a table leaves the model near its probe, which can be
  // tried on every row, unless the encoder knows some of them.
  ScalePrior prior;
  std::optional<double> probe_spread;
  if (probe_ && !knows_rows_ && data().validation.size() < kFewHeldRows &&
      data().train.size() < 5 * kFewHeldRows) {
    std::vector<std::uint64_t> keys(rows(Split::all).size());
    std::iota(keys.begin(), keys.end(), 0);
    const std::vector judged = probe_->cross_validate(folds_of(rows(Split::all), keys, 4));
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

NamedArrays Classification::fit_scope(const TunedModels& models) const {
  return is_regression_ ? NamedArrays() : tasks::fit_scope(models, data(), none_texts());
}

Assessment Classification::assess(const TunedModels& models) const {
  std::vector<Outcome> outcomes;
  const Classifier classifier(models.validated, models.inference);
  TaskData judged = data();
  if (!folds_.empty()) judged.validation = judged.train;
  Evaluation validation = folds_.empty()
                              ? evaluate_texts(classifier, judged.validation, &outcomes)
                              : evaluate_answers(classifier, judged.validation, fold_answers_, outcomes);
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

  if (!judged.is_regression()) {
    // Copies of a text say no more than one of them does.
    const std::vector<std::uint64_t> keys = keys_of(judged.validation, models.validated.tokenizer);
    const auto texts = std::ssize(std::set(keys.begin(), keys.end()));
    const double accuracy = validation.metrics.at("accuracy");
    Estimate estimate = accuracy_estimate(accuracy, folds_.empty() ? texts : worth_of_folds(texts));
    if (&models.saved != &models.validated) estimate.high = after_refit(estimate.high, judged);
    validation.estimate = estimate;
  }
  const Baseline baseline = baseline_of(judged, folds_, models.inference.stop);
  return conclude({validation, baseline, summary_of(validation, baseline, !folds_.empty()),
                   report_sections(validation, judged, outcomes, calibrates_), advice_on(judged, outcomes)});
}

Purpose Classification::purpose() const { return purpose_of(data()); }

}  // namespace levin::tasks
