#include <algorithm>

#include "core/fail.hpp"
#include "levin/tasks/classification.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "tasks/classification/scope_detector.hpp"
#include "tasks/inference/scores.hpp"

namespace levin::tasks {
namespace {

models::HeadInfo classifier_head(const models::SavedModel& model) {
  const std::string& architecture = model.head.architecture;
  if (!Classifier::accepts(model)) {
    refuse("the model{} has no head that classifies or scores a text; `levin finetune` trains one",
           architecture.empty() ? "" : ", a " + architecture + ",");
  }
  const std::int64_t outputs = model.weights.at(family_of(model.config).names.classifier + ".bias").size();
  const std::string& problem = model.head.problem_type;
  if (problem == models::kMultiLabelProblem || (problem == "regression" && outputs != 1)) {
    refuse("the model's head does {} with {} outputs, and this needs one that gives one class or one value",
           problem, outputs);
  }
  return labelled_head(model, family_of(model.config).names.classifier);
}

}  // namespace

bool Classifier::accepts(const models::SavedModel& model) { return has_sequence_head(model); }

Classifier::Classifier(const models::SavedModel& model, InferenceOptions options)
    : TextScorer(model, classifier_head(model), std::move(options), !model.in_scope.empty()),
      detector_(ScopeDetector::of(model)) {}

std::vector<Answer> Classifier::operator()(std::span<const Text> texts, const CallOptions& call) const {
  expect_threshold(call);
  if (call.abstain && !detector_) {
    refuse(
        "this model cannot tell which texts fit its classes, as `abstain` needs: its folder has no {} for "
        "these "
        "weights. Train it with this version's `levin finetune`, or give a `threshold`",
        models::kScopeFile);
  }
  std::vector<Answer> answers;
  for (const Logits& each : logits(texts, call.truncation_side, call.between_windows)) {
    Answer answer{.truncated = each.truncated};
    if (is_regression()) {
      answer.value = scores(each, call).front();
    } else {
      answer.label = static_cast<int>(std::ranges::max_element(each.values) - each.values.begin());
      answer.scores = scores(each, call);
      if (call.abstain) answer.in_scope = detector_->in_scope(each);
      answer.abstains = answer.in_scope.value_or(1) < ScopeDetector::kCut ||
                        (call.threshold && scores(each)[answer.label] < *call.threshold);
    }
    answers.push_back(std::move(answer));
  }
  return answers;
}

}  // namespace levin::tasks
