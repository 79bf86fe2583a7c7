#include "tasks/heads/text_scorer.hpp"

#include "levin/models/encoder.hpp"
#include "models/heads.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/inference/text_windows.hpp"

namespace levin::tasks {
namespace {

struct WithFeatures {
  SequenceModel model;

  Tensor forward(Step& step, const Batch& batch) const { return model.outputs_with_features(step, batch); }
};

template <class Outputs>
Logits logits_of(const Outputs& outputs, const TextModel& model, bool truncated) {
  const auto features = outputs.begin() + std::ssize(model.head().labels);
  return {{outputs.begin(), features}, truncated, {features, outputs.end()}};
}

std::vector<Logits> mean_logits(const TextModel& model, WindowQueue queue, std::span<const Text> texts,
                                const std::string& prompt) {
  std::vector<Logits> all(texts.size());
  std::vector<std::vector<double>> means(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const TextWindows windows({prompt + texts[i].first, texts[i].second}, model.tokenizer(),
                              model.options().sequence_length);
    const auto add = [&mean = means[i],
                      count = static_cast<double>(windows.size())](std::span<const float> outputs) {
      mean.resize(outputs.size());
      for (std::size_t index = 0; index < mean.size(); ++index) mean[index] += outputs[index] / count;
    };
    for (std::int64_t index = 0; index < windows.size(); ++index) {
      const ModelInput window = windows[index];
      all[i].truncated = window.truncated;
      queue.add(models::make_example(window), add);
    }
  }
  queue.flush();
  for (std::size_t i = 0; i < texts.size(); ++i) all[i] = logits_of(means[i], model, all[i].truncated);
  return all;
}

}  // namespace

ScoreFunction own_score_function(const models::SavedModel& model, std::size_t outputs) {
  if (model.head.problem_type == models::kMultiLabelProblem) return ScoreFunction::sigmoid;
  if (outputs != 1) return ScoreFunction::softmax;
  return models::cross_encoder_settings(model).applies_sigmoid ? ScoreFunction::sigmoid : ScoreFunction::none;
}

TextScorer::TextScorer(const models::SavedModel& model, models::HeadInfo head, InferenceOptions options,
                       bool gives_features)
    : TextModel(model, with_length(std::move(head), models::cross_encoder_settings(model).max_length, model),
                std::move(options), [&](const models::HeadInfo& labelled) {
                  SequenceModel network = SequenceModel::load(model, labelled.labels.size());
                  return gives_features ? Model(WithFeatures{std::move(network)}) : Model(std::move(network));
                }) {
  const models::CrossEncoderSettings settings = models::cross_encoder_settings(model);
  prompt_ = settings.prompt;
  if (settings.lower_case) lower_case();
  function_ = own_score_function(model, this->head().labels.size());
}

std::vector<Logits> TextScorer::logits(std::span<const Text> texts, std::optional<TruncationSide> side,
                                       const std::function<void()>* between_windows) const {
  if (reads_windows())
    return mean_logits(*this, WindowQueue(predictor(), options(), between_windows), texts, prompt_);
  std::vector<Logits> all;
  const auto keep = [&](std::span<const float> output, bool truncated) {
    all.push_back(logits_of(output, *this, truncated));
  };
  run_texts(*this, predictor(), texts, {prompt_, side}, keep);
  return all;
}

std::vector<double> TextScorer::scores(const Logits& logits, const CallOptions& call) const {
  return scores_of(logits.values, call.score_function.value_or(function_));
}

}  // namespace levin::tasks
