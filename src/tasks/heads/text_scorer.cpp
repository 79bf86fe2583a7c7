#include "tasks/heads/text_scorer.hpp"

#include "levin/models/encoder.hpp"
#include "models/heads.hpp"
#include "models/sentence_modules.hpp"
#include "tasks/heads/sequence_model.hpp"
#include "tasks/inference/bag.hpp"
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

// Adds its share of one of `count` windows.
void add_window(std::vector<double>& mean, std::span<const float> outputs, std::int64_t count) {
  mean.resize(outputs.size());
  for (std::size_t index = 0; index < mean.size(); ++index)
    mean[index] += outputs[index] / static_cast<double>(count);
}

TextWindows windows_of(const Text& text, std::string_view prompt, const TextModel& model) {
  const int length = model.options().sequence_length;
  if (prompt.empty()) return {text, model.tokenizer(), length};
  return {{std::string(prompt) + text.first, text.second}, model.tokenizer(), length};
}

std::vector<Logits> mean_logits(const TextModel& model, WindowQueue queue, std::span<const Text> texts,
                                std::string_view prompt) {
  std::vector<Logits> all(texts.size());
  std::vector<std::vector<double>> means(texts.size());
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const TextWindows windows = windows_of(texts[i], prompt, model);
    for (std::int64_t index = 0; index < windows.size(); ++index) {
      const ModelInput window = windows[index];
      all[i].truncated = window.truncated;
      queue.add(models::make_example(window),
                [&mean = means[i], count = windows.size()](std::span<const float> outputs) {
                  add_window(mean, outputs, count);
                });
    }
  }
  queue.flush();
  for (std::size_t i = 0; i < texts.size(); ++i) all[i] = logits_of(means[i], model, all[i].truncated);
  return all;
}

std::vector<Logits> static_logits(const TextModel& model, const Bag& bag, std::span<const Text> texts,
                                  const TextSettings& settings, bool features) {
  const auto outputs_of = [&](const ModelInput& input) { return bag.outputs(input.ids, features); };
  std::vector<Logits> all;
  all.reserve(texts.size());
  const auto keep = [&](const auto& outputs, bool truncated) {
    expect_finite(all.emplace_back(logits_of(outputs, model, truncated)).values);
  };
  if (!model.reads_windows()) {
    run_texts(model, outputs_of, texts, settings, keep);
    return all;
  }
  // All texts are tokenized first, since the model's rows would push the vocabulary out of the cache.
  std::vector<TextWindows> tokenized;
  tokenized.reserve(texts.size());
  for (const Text& text : texts) tokenized.push_back(windows_of(text, settings.prompt, model));
  for (const TextWindows& windows : tokenized) {
    const ModelInput first = windows[0];
    if (windows.size() == 1) {
      keep(outputs_of(first), first.truncated);
      continue;
    }
    std::vector<double> mean;
    for (std::int64_t index = 0; index < windows.size(); ++index)
      add_window(mean, outputs_of(windows[index]), windows.size());
    keep(mean, first.truncated);
  }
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
                std::move(options),
                [&](const models::HeadInfo& labelled) {
                  SequenceModel network = SequenceModel::load(model, labelled.labels.size());
                  return gives_features ? Model(WithFeatures{std::move(network)}) : Model(std::move(network));
                }),
      gives_features_(gives_features) {
  const models::CrossEncoderSettings settings = models::cross_encoder_settings(model);
  prompt_ = settings.prompt;
  if (settings.lower_case) lower_case();
  function_ = own_score_function(model, this->head().labels.size());
}

std::vector<Logits> TextScorer::logits(std::span<const Text> texts, std::optional<TruncationSide> side,
                                       const std::function<void()>* between_windows) const {
  if (bag() != nullptr) {
    std::vector<Logits> all = static_logits(*this, *bag(), texts, {prompt_, side}, gives_features_);
    bag()->expect_whole();
    return all;
  }
  if (reads_windows()) return mean_logits(*this, {predictor(), options(), between_windows}, texts, prompt_);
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
