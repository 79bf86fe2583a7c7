#include "models/heads.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/text_batches.hpp"

namespace levin::tasks {

TextScorer::TextScorer(const models::SavedModel& model, models::HeadInfo head, InferenceOptions options)
    : TextModel(model, with_length(std::move(head), models::cross_encoder_settings(model).max_length, model),
                std::move(options), [&](const models::HeadInfo& labelled) {
                  return SequenceModel::load(model, labelled.labels.size());
                }) {
  const models::CrossEncoderSettings settings = models::cross_encoder_settings(model);
  prompt_ = settings.prompt;
  if (settings.lower_case) lower_case();
  if (model.head.problem_type == models::kMultiLabelProblem) {
    function_ = ScoreFunction::sigmoid;
  } else if (this->head().labels.size() == 1) {
    function_ = settings.applies_sigmoid ? ScoreFunction::sigmoid : ScoreFunction::none;
  }
}

std::vector<Logits> TextScorer::logits(std::span<const Text> texts,
                                       std::optional<TruncationSide> side) const {
  std::vector<Logits> all;
  const auto keep = [&](std::span<const float> output, bool truncated) {
    all.push_back({{output.begin(), output.end()}, truncated});
  };
  run_texts(*this, predictor(), texts, {prompt_, side}, keep);
  return all;
}

std::vector<double> TextScorer::scores(const Logits& logits, const CallOptions& call) const {
  return scores_of(logits.values, call.score_function.value_or(function_));
}

}  // namespace levin::tasks
