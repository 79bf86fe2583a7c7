#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "levin/tasks/multi_label.hpp"
#include "models/heads.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/text_batches.hpp"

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
    : head_(head_of(model)),
      options_(resolved(std::move(options), model)),
      tokenizer_(model.tokenizer),
      predictor_(SequenceModel::load(model, head_.labels.size()), options_.run) {}

std::vector<LabelSet> MultiLabelClassifier::operator()(std::span<const Text> texts) const {
  std::vector<LabelSet> answers;
  run_texts(predictor_, tokenizer_, options_, texts, [&](std::span<const float> logits, bool truncated) {
    LabelSet& answer = answers.emplace_back(LabelSet{.truncated = truncated});
    for (int id = 0; id < std::ssize(logits); ++id) {
      answer.scores.push_back(1 / (1 + std::exp(-double{logits[id]})));
      if (answer.scores.back() >= head_.thresholds[id]) answer.labels.push_back(id);
    }
    std::ranges::stable_sort(answer.labels, std::greater(), [&](int id) { return answer.scores[id]; });
  });
  return answers;
}

std::vector<Logits> MultiLabelClassifier::logits(std::span<const Text> texts,
                                                 std::optional<TruncationSide> side) const {
  return logits_of(predictor_, tokenizer_, options_, texts, side);
}

}  // namespace levin::tasks
