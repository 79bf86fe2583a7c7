#include "levin/bert/inference.hpp"

#include <algorithm>
#include <cmath>

#include "bert/folder_files.hpp"
#include "bert/tasks/sequence_model.hpp"
#include "core/fail.hpp"
#include "formats/line_reader.hpp"

namespace levin::bert {
namespace {

InferenceOptions settled(InferenceOptions options, const SavedModel& model) {
  if (options.batch_size < 1) refuse("--batch-size must be at least 1");
  if (options.sequence_length == 0) options.sequence_length = model.head.sequence_length;
  if (options.sequence_length == 0) options.sequence_length = model.config.max_positions;
  expect_length(options.sequence_length, model.config);
  return options;
}

/// Gives `finish(output, truncated)` for each text.
template <class Finish>
auto run_batches(const Predictor& predictor, const Tokenizer& tokenizer, int token_types,
                 const InferenceOptions& options, std::span<const Text> texts, const Finish& finish) {
  std::vector<decltype(finish(std::span<const float>(), false))> results;
  while (results.size() < texts.size()) {
    if (options.stop.stop_requested()) throw Interrupted();
    std::vector<Example> batch;
    std::vector<bool> truncated;
    for (std::size_t i = results.size(); i < texts.size() && std::ssize(batch) < options.batch_size; ++i) {
      if (texts[i].second) expect_pairs(token_types);
      EncodedText encoded = encode(texts[i], tokenizer, options.sequence_length);
      batch.push_back(std::move(encoded.example));
      truncated.push_back(encoded.truncated);
    }
    const std::vector<Prediction> predictions = predictor(batch);
    for (std::size_t i = 0; i < batch.size(); ++i) {
      const std::span output = predictions[i].front().values<float>();
      if (!std::ranges::all_of(output, [](float value) { return std::isfinite(value); })) {
        refuse("the model gives numbers that are not finite; its weights are damaged");
      }
      results.push_back(finish(output, truncated[i]));
    }
  }
  return results;
}

HeadInfo classifier_head(const SavedModel& model) {
  HeadInfo head = model.head;
  if (!Classifier::accepts(model)) {
    refuse("the model{} has no head that classifies or scores a text; `levin finetune` trains one",
           head.architecture.empty() ? "" : ", a " + head.architecture + ",");
  }
  const auto outputs = static_cast<std::size_t>(model.weights.at(kHeadBias).size());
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

SequenceModel load_classifier(const SavedModel& saved, std::size_t outputs) {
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

struct PooledEncoder {
  Encoder encoder;
  Pooling pooling;

  Tensor forward(Step& step, const Batch& batch) const {
    const Tensor states = encoder(step, batch);
    return pooling == Pooling::mean ? batch.mean_over_tokens(states) : batch.first_tokens(states);
  }
};

PooledEncoder load_encoder(const SavedModel& saved, Pooling pooling) {
  Parameters parameters;
  PooledEncoder model{{parameters.root() / "bert", saved.config}, pooling};
  load_whole_encoder(saved, parameters);
  return model;
}

}  // namespace

// A head that classifies tokens, or chooses among answers, has tensors of the same names.
bool Classifier::accepts(const SavedModel& model) {
  const std::string& architecture = model.head.architecture;
  return model.weights.contains(kHeadWeight) && model.weights.contains(kHeadBias) &&
         (architecture.empty() || architecture == kSequenceArchitecture);
}

Classifier::Classifier(const SavedModel& model, InferenceOptions options)
    : head_(classifier_head(model)),
      options_(settled(std::move(options), model)),
      tokenizer_(model.tokenizer),
      token_types_(model.config.token_types),
      predictor_(load_classifier(model, head_.labels.size()), options_.run) {}

std::vector<Answer> Classifier::operator()(std::span<const Text> texts) const {
  return run_batches(predictor_, tokenizer_, token_types_, options_, texts, answer_of);
}

Embedder::Embedder(const SavedModel& model, Pooling pooling, InferenceOptions options)
    : options_(settled(std::move(options), model)),
      tokenizer_(model.tokenizer),
      token_types_(model.config.token_types),
      predictor_(load_encoder(model, pooling), options_.run) {}

std::vector<TextVector> Embedder::operator()(std::span<const Text> texts) const {
  return run_batches(predictor_, tokenizer_, token_types_, options_, texts,
                     [](std::span<const float> output, bool truncated) {
                       return TextVector{{output.begin(), output.end()}, truncated};
                     });
}

void Embedder::embed_lines(const std::filesystem::path& file,
                           const std::function<void(std::span<const TextVector>)>& sink,
                           const std::string& encoding) const {
  formats::LineReader lines(file, {.encoding = encoding});
  std::vector<Text> batch;
  std::int64_t truncated = 0;
  const auto flush = [&] {
    const std::vector<TextVector> vectors = (*this)(std::exchange(batch, {}));
    truncated += std::ranges::count_if(vectors, &TextVector::truncated);
    sink(vectors);
  };
  while (const auto line = lines.next()) {
    batch.push_back({std::string(*line)});
    if (std::ssize(batch) == options_.batch_size || !lines.ready()) flush();
  }
  if (!batch.empty()) flush();
  if (truncated > 0 && options_.on_message)
    options_.on_message(truncation_note(truncated, options_.sequence_length));
}

}  // namespace levin::bert
