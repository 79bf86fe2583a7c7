#include "levin/models/encoder.hpp"
#include "models/heads.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/scores.hpp"
#include "tasks/inference/text_batches.hpp"
#include "tasks/inference/text_windows.hpp"

namespace levin::tasks {
namespace {

std::vector<Logits> mean_logits(const TextModel& model, WindowQueue queue, std::span<const Text> texts,
                                const std::string& prompt) {
  std::vector<Logits> all(texts.size());
  std::vector means(texts.size(), std::vector<double>(model.head().labels.size()));
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const TextWindows windows({prompt + texts[i].first, texts[i].second}, model.tokenizer(),
                              model.options().sequence_length);
    const auto add = [&mean = means[i],
                      count = static_cast<double>(windows.size())](std::span<const float> logits) {
      for (std::size_t label = 0; label < mean.size(); ++label) mean[label] += logits[label] / count;
    };
    for (std::int64_t index = 0; index < windows.size(); ++index) {
      const ModelInput window = windows[index];
      all[i].truncated = window.truncated;
      queue.add(models::make_example(window), add);
    }
  }
  queue.flush();
  for (std::size_t i = 0; i < texts.size(); ++i) all[i].values.assign(means[i].begin(), means[i].end());
  return all;
}

}  // namespace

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

std::vector<Logits> TextScorer::logits(std::span<const Text> texts, std::optional<TruncationSide> side,
                                       const std::function<void()>* between_windows) const {
  if (reads_windows())
    return mean_logits(*this, WindowQueue(predictor(), options(), between_windows), texts, prompt_);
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
