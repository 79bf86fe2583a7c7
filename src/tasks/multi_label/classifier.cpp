#include <algorithm>

#include "core/fail.hpp"
#include "levin/tasks/multi_label.hpp"
#include "models/family.hpp"
#include "models/heads.hpp"

namespace levin::tasks {
namespace {

models::HeadInfo head_of(const models::SavedModel& model) {
  if (!MultiLabelClassifier::accepts(model))
    refuse("the model has no head that gives several labels for a text; `task = multi-label` trains one");
  models::HeadInfo head = labelled_head(model, family_of(model.config).names.classifier);
  if (head.thresholds.empty()) head.thresholds.assign(head.labels.size(), 0.5);
  if (head.thresholds.size() != head.labels.size())
    refuse("the model's config.json has {} thresholds for {} labels", head.thresholds.size(),
           head.labels.size());
  return head;
}

}  // namespace

bool MultiLabelClassifier::accepts(const models::SavedModel& model) {
  return has_sequence_head(model) && model.head.problem_type == models::kMultiLabelProblem;
}

MultiLabelClassifier::MultiLabelClassifier(const models::SavedModel& model, InferenceOptions options)
    : TextScorer(model, head_of(model), std::move(options)) {}

std::vector<LabelSet> MultiLabelClassifier::operator()(std::span<const Text> texts,
                                                       const CallOptions& call) const {
  std::vector<LabelSet> answers;
  for (const Logits& each : logits(texts, call.truncation_side, call.between_windows)) {
    const std::vector<double> probabilities = scores(each);
    LabelSet answer{.scores = call.score_function ? scores(each, call) : probabilities,
                    .truncated = each.truncated};
    for (int id = 0; id < std::ssize(probabilities); ++id) {
      if (probabilities[id] >= head().thresholds[id]) answer.labels.push_back(id);
    }
    std::ranges::stable_sort(answer.labels, std::greater(), [&](int id) { return probabilities[id]; });
    answers.push_back(std::move(answer));
  }
  return answers;
}

}  // namespace levin::tasks
