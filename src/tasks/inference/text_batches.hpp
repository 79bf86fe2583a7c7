#pragma once

#include <functional>
#include <span>

#include "levin/tasks/inference.hpp"

/// From texts to a model's examples, and through the model in batches.
namespace levin::tasks {

struct EncodedText {
  Example example;
  bool truncated = false;
};

ModelInput model_input_of(const Text& text, const Tokenizer& tokenizer, int sequence_length,
                          std::optional<TruncationSide> side = std::nullopt);

/// The same as an example.
EncodedText encode(const Text& text, const Tokenizer& tokenizer, int sequence_length,
                   std::optional<TruncationSide> side = std::nullopt);

/// A blank text has no token where the template adds none, and an example needs one.
void fill_if_empty(ModelInput& input, const Tokenizer& tokenizer);

/// `head` with the length that the folder states elsewhere, if it has none of its own and that is above 0.
models::HeadInfo with_length(models::HeadInfo head, int stated, const models::SavedModel& model);

/// Refuses a model that gave anything else.
void expect_finite(std::span<const float> output);

/// Gives `sink` the model's first output for each example, in order.
void run_examples(const Predictor& predictor, const InferenceOptions& options,
                  std::span<const Example> examples,
                  const std::function<void(std::size_t index, std::span<const float> output)>& sink);

/// Those outputs, each as a flat array.
std::vector<Array> outputs_for(const Predictor& predictor, const InferenceOptions& options,
                               std::span<const Example> examples);

/// Runs windows as they are added, a batch at a time, and calls `CallOptions::between_windows`.
class WindowQueue {
 public:
  using Sink = std::function<void(std::span<const float> output)>;

  /// It refers to its arguments.
  WindowQueue(const Predictor& predictor, const InferenceOptions& options,
              const std::function<void()>* between_windows);

  /// `sink` gets the model's first output for `window`, in the order of the calls, and by the end of `flush`.
  void add(Example window, Sink sink);
  void flush();

 private:
  const Predictor* predictor_;
  const InferenceOptions* options_;
  const std::function<void()>* between_windows_;
  std::vector<Example> windows_;
  std::vector<Sink> sinks_;
};

struct TextSettings {
  std::string_view prompt;  ///< Goes before the first text.
  std::optional<TruncationSide> side;
};

using TextSink = std::function<void(std::span<const float> output, bool truncated)>;

/// Gives `sink` the model's first output for each text, in order, and whether the text was truncated.
void run_texts(const TextModel& model, const Predictor& predictor, std::span<const Text> texts,
               const TextSettings& settings, const TextSink& sink);

/// The same for a model that computes on the host.
void run_texts(const TextModel& model, const std::function<std::vector<float>(const ModelInput&)>& compute,
               std::span<const Text> texts, const TextSettings& settings, const TextSink& sink);

}  // namespace levin::tasks
