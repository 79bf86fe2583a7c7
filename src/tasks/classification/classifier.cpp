#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "levin/tasks/classification.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/text_batches.hpp"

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

// In 64 bits on the host, so that even the least likely class has a score whose logarithm is finite.
Answer answer_of(std::span<const float> outputs, bool truncated) {
  if (outputs.size() == 1) return {.value = outputs[0], .truncated = truncated};
  const auto likeliest = std::ranges::max_element(outputs);
  Answer answer{.label = static_cast<int>(likeliest - outputs.begin()), .truncated = truncated};
  double total = 0;
  for (const double logit : outputs) total += answer.scores.emplace_back(std::exp(logit - *likeliest));
  for (double& score : answer.scores) score /= total;
  return answer;
}

}  // namespace

bool Classifier::accepts(const models::SavedModel& model) { return has_sequence_head(model); }

Classifier::Classifier(const models::SavedModel& model, InferenceOptions options)
    : head_(classifier_head(model)),
      options_(resolved(std::move(options), model)),
      tokenizer_(model.tokenizer),
      predictor_(SequenceModel::load(model, head_.labels.size()), options_.run) {}

std::vector<Answer> Classifier::operator()(std::span<const Text> texts) const {
  std::vector<Answer> answers;
  run_texts(predictor_, tokenizer_, options_, texts, [&](std::span<const float> output, bool truncated) {
    answers.push_back(answer_of(output, truncated));
  });
  return answers;
}

std::vector<Logits> Classifier::logits(std::span<const Text> texts,
                                       std::optional<TruncationSide> side) const {
  return logits_of(predictor_, tokenizer_, options_, texts, side);
}

}  // namespace levin::tasks
