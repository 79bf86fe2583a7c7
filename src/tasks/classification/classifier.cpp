#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "levin/tasks/classification.hpp"
#include "models/family.hpp"
#include "models/folder_files.hpp"
#include "models/heads.hpp"
#include "tasks/classification/sequence_model.hpp"
#include "tasks/text_batches.hpp"

namespace levin::tasks {
namespace {

models::HeadInfo classifier_head(const models::SavedModel& model) {
  models::HeadInfo head = model.head;
  if (!Classifier::accepts(model)) {
    refuse("the model{} has no head that classifies or scores a text; `levin finetune` trains one",
           head.architecture.empty() ? "" : ", a " + head.architecture + ",");
  }
  const Array& bias = model.weights.at(family_of(model.config).names.classifier + ".bias");
  const auto outputs = static_cast<std::size_t>(bias.size());
  if (head.problem_type == "multi_label_classification" ||
      (head.problem_type == "regression" && outputs != 1)) {
    refuse(
        "the model's head does {} with {} outputs, and Levin runs only heads that give one class or one "
        "value",
        head.problem_type, outputs);
  }
  if (head.labels.empty()) {
    while (head.labels.size() < outputs) head.labels.push_back(fmt::format("LABEL_{}", head.labels.size()));
  }
  if (head.labels.size() != outputs || outputs == 0) {
    refuse("the model's config.json names {} labels, but its head has {} outputs", head.labels.size(),
           outputs);
  }
  return head;
}

SequenceModel load_classifier(const models::SavedModel& saved, std::size_t outputs) {
  Parameters parameters;
  SequenceModel model(parameters.root(), saved.config, static_cast<int>(outputs));
  const LoadReport report = load_whole_encoder(saved, parameters);
  if (!report.newly_made.empty()) refuse("the model's weights lack {}", report.newly_made.front());
  return model;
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
      predictor_(load_classifier(model, head_.labels.size()), options_.run) {}

std::vector<Answer> Classifier::operator()(std::span<const Text> texts) const {
  std::vector<Answer> answers;
  run_texts(predictor_, tokenizer_, options_, texts, [&](std::span<const float> output, bool truncated) {
    answers.push_back(answer_of(output, truncated));
  });
  return answers;
}

}  // namespace levin::tasks
